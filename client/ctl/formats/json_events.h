/* A JSON file piece by piece, in bounded memory, with line numbers. yajl does the parsing. */
#pragma once

#include "client/ctl/formats/lines.h"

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

/*
 * Reads on from a syntax error, line by line, to a place where parsing can start anew. Returns the
 * JSON that opens what is open there, or NULL with a message.
 */
typedef const char *json_resume_fn(void *context, struct lines *lines);

struct json_reader {
    json_event_fn *handle;
    json_resume_fn *resume; /* without it, a syntax error is the end */
    void *context;
    bool is_from_program; /* so it has no comments, and its strings need not be UTF-8 */
};

/* Both take a file of which no line has been read. */
bool looks_like_json(const struct lines *lines);
bool read_json_events(struct lines *lines, struct json_reader reader);
