#include "client/ctl/json.h"

#include "client/ctl/message.h"
#include "client/ctl/number.h"

#include <string.h>

static void flush(struct json *json)
{
    fwrite(json->pending, 1, json->used, json->stream);
    json->used = 0;
}

/* yajl hands over a few bytes at a time, and a call to stdio for each would double the time. */
static void collect(void *context, const char *text, size_t length)
{
    struct json *json = context;
    for (size_t i = 0; i < length; i++) {
        if (json->used == sizeof json->pending)
            flush(json);
        json->pending[json->used++] = text[i];
    }
}

bool json_begin(struct json *json, FILE *stream)
{
    json->generator = yajl_gen_alloc(NULL);
    json->stream = stream;
    json->used = 0;
    if (!json->generator)
        return fail_allocation();
    yajl_gen_config(json->generator, yajl_gen_print_callback, collect, json);
    return true;
}

void json_end(struct json *json)
{
    collect(json, "\n", 1);
    flush(json);
    yajl_gen_free(json->generator);
}

void json_key(struct json *json, const char *key)
{
    yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    json_key(json, key);
    if (value == MEMPLAN_NONE) {
        yajl_gen_null(json->generator);
        return;
    }
    struct digits digits;
    format_digits(&digits, value);
    yajl_gen_number(json->generator, digits.text, digits.length);
}

void json_flag(struct json *json, const char *key, bool value)
{
    json_key(json, key);
    yajl_gen_bool(json->generator, value);
}

void json_text(struct json *json, const char *key, const char *text)
{
    json_key(json, key);
    if (text)
        yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text));
    else
        yajl_gen_null(json->generator);
}
