/* A client: one `open`. lifeline.h says how it begins and ends. */
#pragma once

#include "daemon/state/account.h"
#include "daemon/state/answer.h"
#include "daemon/state/catalog.h"

/* Whoever speaks for a client at present. */
struct speaker {
    /* The client can do no more: it was evicted, or has ended and is about to be freed. */
    void (*cut_off)(struct speaker *self, const struct mp_error *error, bool has_ended);
};

struct client {
    uint64_t id;
    bool confirmed; /* its process has been given the lifeline */
    struct account *account;
    struct catalog *catalog;
    struct speaker *speaker; /* NULL between connections */
    char token[MP_KEY_SIZE];
    pid_t pid;
    char command[16];
    int lifeline_fd;
    uv_poll_t lifeline;
    struct hold *holds;                      /* by id */
    uint64_t held_count, held_bytes;         /* of the confirmed holds */
    uint64_t tethered_count, tethered_bytes; /* see tethers_survey */
    bool is_marked;                          /* only inside it */
    struct claim *claims;
    size_t waiting;                 /* its claims that wait for memory or a name */
    bool evicted;                   /* its holds keep only addresses out of use */
    char parent_token[MP_KEY_SIZE]; /* for a tether, of the client that made it; else empty */
    struct answers answers;
    UT_hash_handle hh;
};

/* Only the account's own. */
struct client *client_find(const struct account *account, const char *token, size_t length);
/* Fails for one that was evicted, which may do nothing more about regions. */
bool client_check_standing(const struct client *client, struct mp_error *error);
/* Ignores an answer whose seq is MP_NONE. */
void client_remember(struct client *client, const struct answer *answer);

static inline bool client_is_tether(const struct client *client)
{
    return client->parent_token[0] != '\0';
}

/* False if a restart lost it, so that the client will never end. */
bool client_has_lifeline(const struct client *client);
/* NULL unless it is a tether whose maker lives. */
struct client *client_maker(const struct client *client);
/* Whether it is a tether whose maker lives, and so not worth showing. */
bool client_is_shadow(const struct client *client);
