/* A client: one `open`. It outlives its connections, and ends when its lifeline hangs up. */
#pragma once

#include "daemon/answer.h"

struct client {
    struct account *account;
    struct arena *arena;
    struct connection *connection; /* NULL between connections */
    char token[MP_KEY_SIZE];
    pid_t pid;
    char command[16];
    int lifeline_fd;
    uv_poll_t lifeline;
    struct hold *holds;              /* by id */
    uint64_t held_count, held_bytes; /* of the confirmed holds */
    size_t waiting;                  /* its requests that wait for memory or a name */
    bool evicted;                    /* its holds keep only addresses out of use */
    char parent_token[MP_KEY_SIZE];  /* for a tether, of the client that made it; else empty */
    struct answers answers;
    UT_hash_handle hh;
};

/* Gives the caller the other end of the lifeline. */
struct client *client_new(struct account *account, pid_t pid, int *far_end, struct mp_error *error);
/* Only the account's own. */
struct client *client_find(const struct account *account, const char *token, size_t length);

/* A client without a connection, whose lifeline a forked child can inherit. */
struct client *client_new_tether(const struct client *parent, int *far_end, struct mp_error *error);
/* Whether it is a tether whose maker lives, and so not worth showing. */
bool client_is_shadow(const struct client *client);

void client_evict(struct client *client);
