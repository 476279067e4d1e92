/* Turns what arrives on the socket into messages. One thread uses it at a time. */
#pragma once

#include "client/lib/descriptors.h"
#include "proto/frame.h"

#include <msgpack.h>

/* All zero is empty. */
struct mp_inbox {
    char *bytes;
    size_t size, capacity;
    struct mp_frame frame;
};

/* All zero is empty. */
struct mp_message {
    char *bytes; /* the strings of `unpacked` point into these */
    msgpack_unpacked unpacked;
};

/* Blocks until a message is whole. The arena and the lifeline go into `descriptors`. */
bool mp_inbox_next(struct mp_inbox *inbox, struct mp_descriptors *descriptors,
                   struct mp_message *message, struct mp_error *error);
void mp_inbox_clear(struct mp_inbox *inbox);
void mp_message_clear(struct mp_message *message);
