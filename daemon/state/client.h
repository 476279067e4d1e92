/* A client: one `open`. It outlives its connections, and ends when its lifeline hangs up. */
#pragma once

#include "daemon/state/answer.h"

struct client {
    uint64_t id;
    bool is_recorded; /* in the ledger */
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

/*
 * Gives the caller the other end of the lifeline. On a connection that has a client, the new one is
 * a tether: it has no connection, and a forked child can inherit its lifeline.
 */
struct client *client_new(const struct connection *connection, struct arena *arena, int *far_end,
                          struct mp_error *error);
/* Enters it in the ledger, once the service manager has its lifeline. */
void client_record(struct client *client);
/* Takes in one that the ledger describes. False if its lifeline is missing, and so it will never
 * end. */
bool client_adopt(struct client *client, int lifeline);
/* Only the account's own. */
struct client *client_find(const struct account *account, const char *token, size_t length);

static inline bool client_is_tether(const struct client *client)
{
    return client->parent_token[0] != '\0';
}

/* False if a restart lost it, so that the client will never end. */
bool client_has_lifeline(const struct client *client);
/* Whether it is a tether whose maker lives, and so not worth showing. */
bool client_is_shadow(const struct client *client);

void client_evict(struct client *client);
