/* What each uid makes the daemon hold, against its limits. */
#pragma once

#include "daemon/state/state.h"

struct account {
    struct state *state;
    uid_t uid;
    uint64_t usage[RESOURCE_COUNT]; /* `plans` counts its own bytes */
    unsigned spare_connections;     /* past its limit, and not in `usage` */
    struct tally tally;             /* of the regions that it made */
    bool is_blocked;                /* one of its claims waits in the line for memory */
    uint64_t least_wanted;          /* if so, none of them can move while fewer bytes are free */
    bool is_blocked_briefly;        /* if so, only until pages have gone back */
    struct plan_store plans;
    UT_hash_handle hh;
};

/* Made on first use, and kept. */
struct account *account_of(struct state *state, uid_t uid);

uint64_t account_limit(const struct account *account, enum resource resource);
/* Whether it may have that much more. */
bool account_allows(const struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error);
/* Whatever the limit: for what is bounded otherwise, or was allowed before. */
void account_take(struct account *account, enum resource resource, uint64_t amount);
/* Takes it if it is allowed. */
bool account_charge(struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error);
void account_refund(struct account *account, enum resource resource, uint64_t amount);

/* How many of the daemon's descriptors one of these stands for. */
uint64_t descriptors_in(enum resource resource);
