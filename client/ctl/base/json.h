/* One JSON value on a stream, in constant memory. The stream keeps any write error. */
#pragma once

#include <memplan.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

struct json {
    yajl_gen generator;
    FILE *stream;
    size_t used;
    char pending[16384];
};

/* False, with a message, if out of memory. */
bool json_begin(struct json *json, FILE *stream);
void json_end(struct json *json);

/* A string in the open array. */
void json_item(struct json *json, const char *text);

/* Members of the open object. MEMPLAN_NONE and NULL are written as null. */
void json_key(struct json *json, const char *key);
void json_number(struct json *json, const char *key, uint64_t value);
void json_flag(struct json *json, const char *key, bool value);
void json_text(struct json *json, const char *key, const char *text);
