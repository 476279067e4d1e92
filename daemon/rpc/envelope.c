#include "daemon/rpc/envelope.h"

#include "daemon/base/params.h"
#include "proto/frame.h"
#include "proto/writer.h"

/* Holds any array header, two numbers and any method's name. */
enum {
    ENVELOPE_BYTES = 256
};

/* Reads the message's item count. msgpack-c cannot stop after a header. */
static bool read_array_header(const uint8_t *bytes, size_t size, size_t *at, uint32_t *count)
{
    enum {
        FIXARRAY = 0x90,
        ARRAY16 = 0xdc,
        ARRAY32 = 0xdd
    };
    *at = bytes[0] == ARRAY16 ? 3 : bytes[0] == ARRAY32 ? 5 : 1;
    if (*at > size || (*at == 1 && (bytes[0] & 0xf0) != FIXARRAY))
        return false;
    *count = *at == 1 ? bytes[0] & 0x0f : 0;
    for (size_t i = 1; i < *at; i++)
        *count = *count << 8 | bytes[i];
    return true;
}

static bool read_scalar(const char *bytes, size_t size, size_t *at, msgpack_object_type type,
                        msgpack_object *value)
{
    struct mp_frame frame = {0};
    struct mp_error ignored;
    if (mp_frame_scan(&frame, bytes + *at, size - *at, &ignored) != MP_FRAME_WHOLE)
        return false;
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool read = msgpack_unpack_next(&unpacked, bytes, size, at) == MSGPACK_UNPACK_SUCCESS;
    *value = unpacked.data;
    msgpack_unpacked_destroy(&unpacked);
    return read && value->type == type;
}

bool envelope_read(struct envelope *envelope, const char *message, size_t size)
{
    size = size < ENVELOPE_BYTES ? size : ENVELOPE_BYTES;
    size_t at;
    uint32_t count;
    msgpack_object type, id, method;
    if (size == 0 || !read_array_header((const uint8_t *)message, size, &at, &count) || count < 2 ||
        !read_scalar(message, size, &at, MSGPACK_OBJECT_POSITIVE_INTEGER, &type) ||
        type.via.u64 != MP_REQUEST ||
        !read_scalar(message, size, &at, MSGPACK_OBJECT_POSITIVE_INTEGER, &id))
        return false;
    *envelope = (struct envelope){.id = id.via.u64};
    if (count == 4 && read_scalar(message, size, &at, MSGPACK_OBJECT_STR, &method) &&
        is_valid_text(method.via.str))
        *envelope = (struct envelope){id.via.u64, true, method.via.str, at};
    return true;
}
