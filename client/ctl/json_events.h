/* A JSON file piece by piece, in bounded memory, with line numbers. yajl does the parsing. */
#pragma once

#include "client/ctl/lines.h"

enum json_type {
    JSON_NULL,
    JSON_FLAG,
    JSON_NUMBER,
    JSON_STRING,
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_KEY,
    JSON_END, /* of an object or an array */
};

struct json_event {
    enum json_type type;
    const char *text; /* of a number, a string or a key; it has no NUL after it */
    size_t length, line;
};

/* False, with a message, stops the reading. */
typedef bool json_event_fn(void *context, const struct json_event *event);

enum json_strings {
    ONLY_UTF8,
    ANY_BYTES
};

/* Both take a file of which no line has been read. */
bool looks_like_json(const struct lines *lines);
bool read_json_events(struct lines *lines, enum json_strings strings, json_event_fn *handle,
                      void *context);
