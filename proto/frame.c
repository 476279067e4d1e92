#include "proto/frame.h"

/* What follows a type byte. */
struct format {
    uint8_t length_bytes; /* a big-endian length */
    uint8_t fixed_bytes;
    uint8_t items_each; /* the length counts arrays' items (1), maps' pairs (2) or bytes (0) */
    uint8_t length;     /* the length, where it is part of the type byte */
};

enum {
    FIRST_TYPED = 0xc0,
    NEVER_USED = 0xc1,
    NEGATIVE_FIXINT = 0xe0
};

static inline struct format format_of(uint8_t type)
{
    static const struct format typed[NEGATIVE_FIXINT - FIRST_TYPED] = {
        {0},       {0},       {0},    {0},             /* nil, unused, false, true */
        {1},       {2},       {4},                     /* bin */
        {1, 1},    {2, 1},    {4, 1},                  /* ext */
        {0, 4},    {0, 8},                             /* float */
        {0, 1},    {0, 2},    {0, 4}, {0, 8},          /* uint */
        {0, 1},    {0, 2},    {0, 4}, {0, 8},          /* int */
        {0, 2},    {0, 3},    {0, 5}, {0, 9}, {0, 17}, /* fixext */
        {1},       {2},       {4},                     /* str */
        {2, 0, 1}, {4, 0, 1},                          /* array */
        {2, 0, 2}, {4, 0, 2},                          /* map */
    };
    if (type < 0x80 || type >= NEGATIVE_FIXINT)
        return (struct format){0};
    if (type < 0xa0)
        return (struct format){.items_each = type < 0x90 ? 2 : 1, .length = type & 0x0f};
    if (type < FIRST_TYPED)
        return (struct format){.length = type & 0x1f};
    return typed[type - FIRST_TYPED];
}

/* Without the values inside it. */
static inline uint64_t own_bytes(struct format format, uint64_t length)
{
    return 1U + format.length_bytes + format.fixed_bytes + (format.items_each ? 0 : length);
}

static bool account_for_value(struct mp_frame *frame, struct format format, uint64_t length,
                              struct mp_error *error)
{
    uint64_t items = length * format.items_each;
    frame->size += own_bytes(format, length);
    frame->items += items;
    if (frame->size > MP_MAX_MESSAGE_BYTES)
        return mp_fail(error, MP_TOO_LARGE, "a message may have at most 128 MiB");
    if (format.items_each && length > MP_MAX_BUFFERS)
        return mp_fail(error, MP_TOO_LARGE,
                       "an array may have at most %d items, and a problem as many buffers",
                       MP_MAX_BUFFERS);
    if (frame->items > MP_MAX_MESSAGE_ITEMS)
        return mp_fail(error, MP_TOO_LARGE, "a message may have at most %d values",
                       MP_MAX_MESSAGE_ITEMS);
    if (frame->depth > 0)
        frame->unread[frame->depth - 1]--;
    if (items > 0) {
        if (frame->depth == MP_MAX_MESSAGE_DEPTH)
            return mp_fail(error, MP_TOO_LARGE, "a message may nest at most %d deep",
                           MP_MAX_MESSAGE_DEPTH);
        frame->unread[frame->depth++] = (uint32_t)items;
    }
    while (frame->depth > 0 && frame->unread[frame->depth - 1] == 0)
        frame->depth--;
    return true;
}

static inline uint64_t length_at(const uint8_t *value, struct format format)
{
    uint64_t length = format.length;
    for (unsigned i = 1; i <= format.length_bytes; i++)
        length = length << 8 | value[i];
    return length;
}

enum mp_frame_state mp_frame_scan(struct mp_frame *restrict frame, const char *message,
                                  size_t available, struct mp_error *error)
{
    const uint8_t *bytes = (const uint8_t *)message;
    while (frame->size == 0 || frame->depth > 0) {
        if (frame->size >= available)
            return MP_FRAME_PARTIAL;
        if (bytes[frame->size] == NEVER_USED) {
            mp_fail(error, MP_INVALID, "the bytes are not MessagePack");
            return MP_FRAME_REFUSED;
        }
        struct format format = format_of(bytes[frame->size]);
        if (frame->size + format.length_bytes >= available)
            return MP_FRAME_PARTIAL;
        if (!account_for_value(frame, format, length_at(bytes + frame->size, format), error))
            return MP_FRAME_REFUSED;
    }
    return frame->size <= available ? MP_FRAME_WHOLE : MP_FRAME_PARTIAL;
}

size_t mp_frame_skip(const char *value, uint64_t *inner_values)
{
    const uint8_t *at = (const uint8_t *)value;
    uint64_t inner = 0;
    for (uint64_t passed = 0; passed <= inner; passed++) {
        struct format format = format_of(*at);
        uint64_t length = length_at(at, format);
        inner += length * format.items_each;
        at += own_bytes(format, length);
    }
    *inner_values = inner;
    return (size_t)(at - (const uint8_t *)value);
}
