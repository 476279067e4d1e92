/* Turns what arrives on the socket into messages. One thread uses it at a time. */
#pragma once

#include "client/lib/base/descriptors.h"
#include "proto/frame.h"

#include <msgpack.h>

enum {
    /* The most that come with one message. */
    MP_ATTACHMENTS = 2
};

/* All zero is empty. */
struct mp_inbox {
    char *bytes;
    size_t size, capacity;
    struct mp_frame frame;
    unsigned reads_before_spinning;
    struct mp_descriptor attached[MP_ATTACHMENTS]; /* came with the last message in `bytes` */
};

/* All zero is empty. */
struct mp_message {
    char *bytes; /* the strings of `unpacked` point into these */
    size_t size;
    msgpack_unpacked unpacked;
};

enum mp_receiving {
    MP_RECEIVE_PLAIN, /* blocks; the quickest, but loses descriptors */
    MP_RECEIVE_ALL,   /* blocks */
    MP_RECEIVE_NOW,   /* takes what there is */
};

/* Reads once, maybe nothing. Take all whole messages first. */
bool mp_inbox_fill(struct mp_inbox *inbox, int socket, enum mp_receiving how,
                   struct mp_error *error);
/* Leaves the message empty if none is whole. */
bool mp_inbox_take(struct mp_inbox *inbox, struct mp_message *message, struct mp_error *error);
/* After each message that was taken: moves its descriptors to `places`. NULL closes them. */
void mp_inbox_pass_attached(struct mp_inbox *inbox, struct mp_descriptor places[MP_ATTACHMENTS]);
void mp_inbox_clear(struct mp_inbox *inbox);
void mp_message_clear(struct mp_message *message);
