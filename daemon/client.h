/* A client: one `open`. It outlives its connections, and ends when its lifeline hangs up. */
#pragma once

#include "daemon/account.h"

enum effect {
    EFFECT_RESERVE,
    EFFECT_ATTACH,
    EFFECT_RELEASE
};

/* What a request with a `seq` was told. */
struct answer {
    uint64_t seq;
    enum effect effect;
    uint64_t hold, base, size;
};

struct client {
    struct account *account;
    struct arena *arena;
    struct connection *connection; /* NULL between connections */
    char token[MP_KEY_SIZE];
    pid_t pid;
    char command[16];
    int lifeline_fd;
    uv_poll_t lifeline;
    struct hold *holds; /* by id */

    /* A ring. No more than MP_MAX_IN_FLIGHT replies can be lost with a connection. */
    struct answer *answers;
    uint64_t answer_count, highest_seq;
    UT_hash_handle hh;
};

/* Gives the caller the other end of the lifeline. */
struct client *client_new(struct account *account, pid_t pid, int *far_end, struct mp_error *error);
/* Only the account's own. */
struct client *client_find(const struct account *account, const char *token, size_t length);

/* Both ignore a seq of MP_NONE. */
void client_remember(struct client *client, struct answer answer);
const struct answer *client_recall(const struct client *client, uint64_t seq);
