/*
 * Finds where a message ends in a stream. msgpack-c allocates whatever a header claims, so it sees
 * a message only after this has found all of it within the limits.
 */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"

enum mp_frame_state {
    MP_FRAME_PARTIAL,
    MP_FRAME_WHOLE,
    MP_FRAME_REFUSED
};

/* All zero before a message's first byte. */
struct mp_frame {
    uint64_t size;  /* bytes accounted for: at the end, the message's size */
    uint64_t items; /* values inside it that headers have announced */
    uint32_t unread[MP_MAX_MESSAGE_DEPTH];
    unsigned depth;
};

/* Goes on from the last call. `message` is all that has arrived, from the message's first byte. */
enum mp_frame_state mp_frame_scan(struct mp_frame *frame, const char *message, size_t available,
                                  struct mp_error *error);
/* The size of a value within a message that was found whole. Counts the values inside it. */
size_t mp_frame_skip(const char *value, uint64_t *inner_values);
