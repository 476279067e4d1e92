#include "daemon/base/params.h"

#include <string.h>
#include <unistr.h>

bool is_valid_text(msgpack_object_str text)
{
    /* Most strings are a few ASCII bytes, for which the two calls cost more than the check. */
    size_t plain = 0;
    while (plain < text.size && (signed char)text.ptr[plain] > 0)
        plain++;
    return plain == text.size ||
           (!memchr(text.ptr, '\0', text.size) && !u8_check((const uint8_t *)text.ptr, text.size));
}

/* The frame scanner has limited the depth. */
static bool holds_only_text(const msgpack_object *object) // NOLINT(misc-no-recursion)
{
    bool valid = object->type != MSGPACK_OBJECT_STR || is_valid_text(object->via.str);
    if (object->type == MSGPACK_OBJECT_ARRAY)
        for (size_t i = 0; valid && i < object->via.array.size; i++)
            valid = holds_only_text(&object->via.array.ptr[i]);
    if (object->type == MSGPACK_OBJECT_MAP)
        for (size_t i = 0; valid && i < object->via.map.size; i++)
            valid = holds_only_text(&object->via.map.ptr[i].key) &&
                    holds_only_text(&object->via.map.ptr[i].val);
    return valid;
}

const msgpack_object *params_unpack(msgpack_unpacked *unpacked, const char *bytes, size_t size,
                                    struct mp_error *error)
{
    static const msgpack_object no_params = {.type = MSGPACK_OBJECT_MAP};
    const msgpack_object_array *list;
    msgpack_unpacked_init(unpacked);
    if (msgpack_unpack_next(unpacked, bytes, size, &(size_t){0}) != MSGPACK_UNPACK_SUCCESS)
        mp_error_set(error, MP_NO_MEMORY, MP_NO_INDEX, "the daemon is out of memory");
    else if (!mp_read_value(&unpacked->data, MP_ARRAY, &list) || list->size > 1)
        mp_error_set(error, MP_INVALID, MP_NO_INDEX,
                     "a request's params must be an array of one map");
    else if (!holds_only_text(&unpacked->data))
        mp_error_set(error, MP_INVALID, MP_NO_INDEX,
                     "a string is not valid UTF-8, or contains NUL");
    else
        return list->size ? &list->ptr[0] : &no_params;
    return NULL;
}
