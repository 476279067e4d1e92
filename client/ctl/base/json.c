#include "client/ctl/base/json.h"

#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"

#include <string.h>

/*
 * yajl hands over a few bytes at a time, which is slow through stdio. It also leaves the C1
 * controls as they are, and a terminal may obey those.
 */
static void collect(void *context, const char *text, size_t length)
{
    static const size_t escape_size = sizeof "\\u009b";
    struct json *json = context;
    const unsigned char *at = (const unsigned char *)text, *end = at + length;
    size_t used = json->used;
    for (; at < end; at++) {
        if (used + escape_size > sizeof json->pending) {
            fwrite(json->pending, 1, used, json->stream);
            used = 0;
        }
        if (*at == 0xc2 && at + 1 < end && at[1] < 0xa0)
            used += (size_t)snprintf(json->pending + used, escape_size, "\\u%04x", *++at);
        else
            json->pending[used++] = (char)*at;
    }
    json->used = used;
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
    fwrite(json->pending, 1, json->used, json->stream);
    yajl_gen_free(json->generator);
}

void json_item(struct json *json, const char *text)
{
    yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text));
}

void json_key(struct json *json, const char *key)
{
    json_item(json, key);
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
        json_item(json, text);
    else
        yajl_gen_null(json->generator);
}
