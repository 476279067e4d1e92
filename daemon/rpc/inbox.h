/* A connection's bytes that have not become requests yet. */
#pragma once

#include "daemon/state/account.h"
#include "proto/frame.h"

/* Larger messages are not copied or decoded on the loop. */
enum {
    SMALL_MESSAGE_BYTES = 16 << 10
};

/* Its bytes count as its account's input until message_clear. */
struct message {
    char *allocation;
    const char *bytes;
    size_t size;
    struct message *prev, *next; /* among the server's retained ones */
};

struct inbox {
    char *bytes;
    size_t start, end, capacity;
    struct mp_frame frame; /* of the message at `start` */
};

enum receipt {
    RECEIVED,
    RECEIVED_END,
    RECEIVED_TOO_MUCH
};

enum receipt inbox_receive(struct inbox *inbox, int socket, struct account *account,
                           struct mp_error *error);
/* Fills in the message when one is whole. */
enum mp_frame_state inbox_take(struct inbox *inbox, struct message *message,
                               struct mp_error *error);
void inbox_clear(struct inbox *inbox, struct account *account);
void message_clear(struct message *message, struct account *account);
