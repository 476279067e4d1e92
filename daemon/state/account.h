/* What each uid makes the daemon hold. Every limit is enforced here. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/plans/plan_store.h"

#include <uthash.h>

struct account {
    struct daemon *daemon;
    uid_t uid;
    uint64_t usage[RESOURCE_COUNT];
    uint64_t granted, kept; /* bytes of its regions */
    bool is_blocked; /* while the queue is gone through: an earlier request lacks the budget */
    struct thread_share planning;
    struct plan_cache plans;
    UT_hash_handle hh;
};

/* Made on first use, and kept. */
struct account *account_of(struct daemon *daemon, uid_t uid);

uint64_t account_limit(const struct account *account, enum resource resource);
bool account_has_room(const struct account *account, enum resource resource, uint64_t amount);
bool account_charge(struct account *account, enum resource resource, uint64_t amount,
                    struct mp_error *error);
/* Whatever the limit: for what is bounded otherwise, or was checked before. */
void account_take(struct account *account, enum resource resource, uint64_t amount);
void account_refund(struct account *account, enum resource resource, uint64_t amount);
