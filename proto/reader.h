/* Reads typed values out of a message that msgpack-c has unpacked. */
#pragma once

#include "proto/error.h"

#include <msgpack.h>

enum mp_type {
    MP_NUMBER, /* into a uint64_t, at most MP_MAX_NUMBER */
    MP_FLAG,   /* into a bool */
    MP_TEXT,   /* into a msgpack_object_str, which is not NUL-terminated */
    MP_ARRAY,  /* into a const msgpack_object_array * */
    MP_MAP,    /* into a const msgpack_object * */
    MP_BYTES,  /* into a msgpack_object_bin */
};

struct mp_field {
    const char *key;
    enum mp_type type;
    void *value; /* left alone when the key is absent or nil */
    bool required;
};
#define MP_REQUIRED true

/* Both take a list of at most 32 fields that ends with a NULL key, and name the map `what`. */
/* Refuses unknown keys. */
bool mp_read_params(const msgpack_object *map, const char *what, const struct mp_field *fields,
                    struct mp_error *error);
/* Ignores unknown keys. */
bool mp_read_result(const msgpack_object *map, const char *what, const struct mp_field *fields,
                    struct mp_error *error);

bool mp_read_value(const msgpack_object *object, enum mp_type type, void *value);
/* "a string", for messages. */
const char *mp_type_name(enum mp_type type);
/* Fills `numbers`, which has room for the array's items. nil is MP_NONE. */
bool mp_read_numbers(const msgpack_object_array *array, const char *what, uint64_t *numbers,
                     struct mp_error *error);
/* What mp_put_words wrote, to be freed. NULL unless there are `count` words, and the memory. */
uint32_t *mp_read_words(msgpack_object_bin bytes, size_t count);
bool mp_text_is(msgpack_object_str text, const char *expected);
