/* A connection's replies that the socket has not taken yet. */
#pragma once

#include "daemon/state/account.h"

enum {
    MAX_REPLY_DESCRIPTORS = 2
};

/* Owns all that it refers to. */
struct reply {
    struct mp_writer head;
    struct stored_plan *plan; /* NULL, or the message ends with the start of its encoding */
    size_t excerpt_size;
    int descriptors[MAX_REPLY_DESCRIPTORS];
    size_t descriptor_count;
    size_t counted_descriptors; /* among the daemon's, while it is queued */
    size_t sent;
    struct reply *prev, *next;
};

void reply_clear(struct reply *reply);

struct outbox {
    struct reply *queue;
    size_t bytes;
};

/* Takes the reply over. Both return false when the connection cannot go on. */
bool outbox_send(struct outbox *outbox, int socket, struct account *account, struct reply *reply);
bool outbox_flush(struct outbox *outbox, int socket, struct account *account);
void outbox_clear(struct outbox *outbox, struct account *account);
