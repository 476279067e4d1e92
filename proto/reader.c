#include "proto/reader.h"

#include "proto/array.h"
#include "proto/limits.h"

#include <endian.h>
#include <string.h>

bool mp_text_is(msgpack_object_str text, const char *expected)
{
    /* Keys are short and mostly differ at once, so this beats strlen and memcmp. */
    size_t same = 0;
    while (same < text.size && expected[same] && text.ptr[same] == expected[same])
        same++;
    return same == text.size && !expected[same];
}

const char *mp_type_name(enum mp_type type)
{
    static const char *const names[] = {
        [MP_NUMBER] = "an integer from 0 to 2^63 - 1",
        [MP_FLAG] = "true or false",
        [MP_TEXT] = "a string",
        [MP_ARRAY] = "an array",
        [MP_MAP] = "a map",
        [MP_BYTES] = "binary data",
    };
    return names[type];
}

bool mp_read_value(const msgpack_object *object, enum mp_type type, void *value)
{
    if (type == MP_NUMBER && object->type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
        object->via.u64 <= MP_MAX_NUMBER)
        *(uint64_t *)value = object->via.u64;
    else if (type == MP_FLAG && object->type == MSGPACK_OBJECT_BOOLEAN)
        *(bool *)value = object->via.boolean;
    else if (type == MP_TEXT && object->type == MSGPACK_OBJECT_STR)
        *(msgpack_object_str *)value = object->via.str;
    else if (type == MP_ARRAY && object->type == MSGPACK_OBJECT_ARRAY)
        *(const msgpack_object_array **)value = &object->via.array;
    else if (type == MP_MAP && object->type == MSGPACK_OBJECT_MAP)
        *(const msgpack_object **)value = object;
    else if (type == MP_BYTES && object->type == MSGPACK_OBJECT_BIN)
        *(msgpack_object_bin *)value = object->via.bin;
    else
        return false;
    return true;
}

bool mp_read_numbers(const msgpack_object_array *array, const char *what, uint64_t *numbers,
                     struct mp_error *error)
{
    for (size_t i = 0; i < array->size; i++) {
        numbers[i] = MP_NONE;
        if (array->ptr[i].type != MSGPACK_OBJECT_NIL &&
            !mp_read_value(&array->ptr[i], MP_NUMBER, &numbers[i]))
            return mp_fail_at(error, MP_INVALID, i, "%s[%zu] must be %s", what, i,
                              mp_type_name(MP_NUMBER));
    }
    return true;
}

uint32_t *mp_read_words(msgpack_object_bin bytes, size_t count)
{
    uint32_t *words =
        bytes.size == count * sizeof *words ? mp_new_array(count, sizeof *words) : NULL;
    for (size_t i = 0; words && i < count; i++) {
        memcpy(&words[i], bytes.ptr + i * sizeof *words, sizeof *words);
        words[i] = le32toh(words[i]);
    }
    return words;
}

static bool read_fields(const msgpack_object *map, const char *what, const struct mp_field *fields,
                        bool refuse_unknown, struct mp_error *error)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return mp_fail(error, MP_INVALID, "%s must be a map", what);
    uint32_t seen = 0, given = 0;
    for (size_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *pair = &map->via.map.ptr[i];
        msgpack_object_str key;
        if (!mp_read_value(&pair->key, MP_TEXT, &key))
            return mp_fail(error, MP_INVALID, "%s: keys must be strings", what);
        const struct mp_field *field = fields;
        while (field->key && !mp_text_is(key, field->key))
            field++;
        if (!field->key && refuse_unknown)
            return mp_fail(error, MP_INVALID, "%s: unknown key %s", what,
                           mp_quote_bytes(key.ptr, key.size).text);
        if (!field->key)
            continue;
        uint32_t bit = 1U << (field - fields);
        if (seen & bit)
            return mp_fail(error, MP_INVALID, "%s: \"%s\" is given twice", what, field->key);
        seen |= bit;
        if (pair->val.type == MSGPACK_OBJECT_NIL)
            continue;
        if (!mp_read_value(&pair->val, field->type, field->value))
            return mp_fail(error, MP_INVALID, "%s: \"%s\" must be %s", what, field->key,
                           mp_type_name(field->type));
        given |= bit;
    }
    for (const struct mp_field *field = fields; field->key; field++)
        if (field->required && !(given & 1U << (field - fields)))
            return mp_fail(error, MP_INVALID, "%s: \"%s\" is missing", what, field->key);
    return true;
}

bool mp_read_params(const msgpack_object *map, const char *what, const struct mp_field *fields,
                    struct mp_error *error)
{
    return read_fields(map, what, fields, true, error);
}

bool mp_read_result(const msgpack_object *map, const char *what, const struct mp_field *fields,
                    struct mp_error *error)
{
    return read_fields(map, what, fields, false, error);
}
