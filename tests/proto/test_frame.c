/* The frame scanner, against msgpack-c's writer and reader. */
#include "proto/frame.h"
#include "tests/support/unit.h"

#include <msgpack.h>

enum {
    NIL = 0xc0,
    STR32 = 0xdb,
    ARRAY32 = 0xdd,
    MAP32 = 0xdf,
    ARRAY_OF_ONE = 0x91,
    HEADER_BYTES = 5
};

static void put_header32(msgpack_sbuffer *message, uint8_t type, uint32_t length)
{
    uint8_t header[] = {type, length >> 24, length >> 16, length >> 8, length};
    msgpack_sbuffer_write(message, (const char *)header, sizeof header);
}

static void put_repeated(msgpack_sbuffer *message, uint8_t byte, size_t count)
{
    for (size_t i = 0; i < count; i++)
        msgpack_sbuffer_write(message, (const char *)&byte, 1);
}

static void pack_random_bytes(msgpack_packer *packer, uint64_t *seed)
{
    int (*const headers[])(msgpack_packer *, size_t) = {msgpack_pack_str, msgpack_pack_bin};
    size_t length = random_of_bits(seed, random_below(seed, 30) ? 9 : 18);
    uint32_t kind = random_below(seed, 3);
    if (kind < MP_COUNT_OF(headers))
        headers[kind](packer, length);
    else
        msgpack_pack_ext(packer, length, 1);
    /* Any byte, so that a scanner which looked inside would go astray. */
    for (size_t i = 0; i < length; i++)
        put_repeated(packer->data, random_below(seed, 256), 1);
}

static void pack_random(msgpack_packer *packer, uint64_t *seed, unsigned depth)
{
    int (*const constants[])(msgpack_packer *) = {msgpack_pack_nil, msgpack_pack_true,
                                                  msgpack_pack_false};
    uint32_t count = random_of_bits(seed, 5), items = 0;
    switch (random_below(seed, depth ? 11 : 7)) {
    case 0:
        constants[random_below(seed, MP_COUNT_OF(constants))](packer);
        break;
    case 1:
        msgpack_pack_uint64(packer, random_of_bits(seed, 64));
        break;
    case 2:
        msgpack_pack_int64(packer, -(int64_t)random_of_bits(seed, 63));
        break;
    case 3:
        msgpack_pack_float(packer, 0.1F);
        break;
    case 4:
        msgpack_pack_double(packer, 0.1);
        break;
    case 5:
    case 6:
        pack_random_bytes(packer, seed);
        break;
    case 7:
        msgpack_pack_array(packer, items = count);
        break;
    case 8:
        msgpack_pack_map(packer, count);
        items = 2 * count;
        break;
    case 9:
        put_header32(packer->data, ARRAY32, items = count);
        break;
    default:
        put_header32(packer->data, MAP32, count);
        items = 2 * count;
    }
    while (items-- > 0)
        pack_random(packer, seed, depth - 1);
}

static size_t size_by_msgpack(const msgpack_sbuffer *stream)
{
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t size = 0;
    assert_int_equal(msgpack_unpack_next(&unpacked, stream->data, stream->size, &size),
                     MSGPACK_UNPACK_SUCCESS);
    msgpack_unpacked_destroy(&unpacked);
    return size;
}

/* What has not arrived yet reads as the one byte that is never valid. */
static void assert_ends_at(const msgpack_sbuffer *stream, size_t size)
{
    MP_AUTO_FREE char *arrived = malloc(stream->size);
    memset(arrived, 0xc1, stream->size);
    struct mp_frame frame = {0};
    struct mp_error error;
    for (size_t available = 0; available < size; available++) {
        assert_int_equal(mp_frame_scan(&frame, arrived, available, &error), MP_FRAME_PARTIAL);
        arrived[available] = stream->data[available];
    }
    assert_int_equal(mp_frame_scan(&frame, arrived, size, &error), MP_FRAME_WHOLE);
    assert_int_equal(frame.size, size);

    frame = (struct mp_frame){0};
    assert_int_equal(mp_frame_scan(&frame, stream->data, stream->size, &error), MP_FRAME_WHOLE);
    assert_int_equal(frame.size, size);
}

static void random_messages_end_where_msgpack_says_however_split(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        msgpack_sbuffer stream = {0};
        msgpack_packer packer;
        msgpack_packer_init(&packer, &stream, msgpack_sbuffer_write);
        pack_random(&packer, &seed, 3);
        pack_random(&packer, &seed, 1);
        assert_ends_at(&stream, size_by_msgpack(&stream));
        msgpack_sbuffer_destroy(&stream);
    }
}

/* Empties the message. A refusal must have the code. */
static enum mp_frame_state scan(msgpack_sbuffer *message, enum mp_code code)
{
    struct mp_frame frame = {0};
    struct mp_error error;
    enum mp_frame_state result = mp_frame_scan(&frame, message->data, message->size, &error);
    free(msgpack_sbuffer_release(message));
    if (result == MP_FRAME_REFUSED)
        assert_int_equal(error.code, code);
    return result;
}

static void assert_header_limit(uint8_t type, uint32_t limit)
{
    const uint32_t lengths[] = {limit, limit + 1, UINT32_MAX};
    for (size_t i = 0; i < MP_COUNT_OF(lengths); i++) {
        msgpack_sbuffer message = {0};
        put_header32(&message, type, lengths[i]);
        assert_int_equal(scan(&message, MP_TOO_LARGE), i ? MP_FRAME_REFUSED : MP_FRAME_PARTIAL);
    }
}

static void a_header_past_a_limit_is_refused_at_once(void **state)
{
    (void)state;
    assert_header_limit(STR32, MP_MAX_MESSAGE_BYTES - HEADER_BYTES);
    assert_header_limit(ARRAY32, MP_MAX_BUFFERS);
    assert_header_limit(MAP32, MP_MAX_BUFFERS);
}

static void claimed_values_add_up(void **state)
{
    (void)state;
    for (uint32_t excess = 0; excess <= 1; excess++) {
        msgpack_sbuffer message = {0};
        for (int i = 0; i < MP_MAX_MESSAGE_ITEMS / MP_MAX_BUFFERS; i++)
            put_header32(&message, ARRAY32, MP_MAX_BUFFERS);
        put_header32(&message, ARRAY32, excess);
        assert_int_equal(scan(&message, MP_TOO_LARGE),
                         excess ? MP_FRAME_REFUSED : MP_FRAME_PARTIAL);
    }
}

static void depth_is_limited(void **state)
{
    (void)state;
    for (size_t excess = 0; excess <= 1; excess++) {
        msgpack_sbuffer message = {0};
        put_repeated(&message, ARRAY_OF_ONE, MP_MAX_MESSAGE_DEPTH + excess);
        put_repeated(&message, NIL, 1);
        assert_int_equal(scan(&message, MP_TOO_LARGE), excess ? MP_FRAME_REFUSED : MP_FRAME_WHOLE);
    }
}

static void the_unused_type_byte_is_invalid(void **state)
{
    (void)state;
    msgpack_sbuffer message = {0};
    put_repeated(&message, ARRAY_OF_ONE, 1);
    put_repeated(&message, 0xc1, 1);
    assert_int_equal(scan(&message, MP_INVALID), MP_FRAME_REFUSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_messages_end_where_msgpack_says_however_split),
        cmocka_unit_test(a_header_past_a_limit_is_refused_at_once),
        cmocka_unit_test(claimed_values_add_up),
        cmocka_unit_test(depth_is_limited),
        cmocka_unit_test(the_unused_type_byte_is_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
