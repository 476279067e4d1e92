/* A uid's plans. Those that nothing refers to are forgotten in time, or to make room. */
#pragma once

#include "daemon/base/workers.h"
#include "daemon/config/settings.h"
#include "daemon/plans/encoded_plan.h"
#include "daemon/plans/plan_gate.h"

#include <uthash.h>

struct stored_plan {
    struct encoded_plan encoded;
    struct verdict verdict;
    void *receipt; /* the observer's */

    struct plan_store *store; /* NULL until it is added */
    size_t references;
    uint64_t idle_since_ms;
    bool answers_params;
    unsigned char params_digest[DIGEST_BYTES];
    UT_hash_handle by_id, by_params;
    struct stored_plan *prev, *next;
};

struct plan_observer {
    /* On a worker. It may set the plan's receipt, and may refuse the plan. */
    bool (*plan_made)(struct plan_observer *self, struct stored_plan *plan, struct mp_error *error);
    void (*verdict_changed)(struct plan_observer *self, const struct stored_plan *plan);
    void (*plan_ended)(struct plan_observer *self, const struct stored_plan *plan);
};

/* What all uids' stores have in common. */
struct plans {
    uv_loop_t *loop;
    const struct settings *settings;
    struct plan_observer *observer;
    struct workers planners;
    struct workers clerks; /* for steps that never search, and take no place at the gate */
    struct plan_gate gate;
};

struct plan_store {
    struct plans *plans;
    uid_t uid;
    struct thread_share share; /* of the clerks */
    struct plan_load load;
    struct plan_job *jobs; /* that an equal request may join, by its digest */
    uint64_t bytes;
    struct stored_plan *by_id, *by_params;
    struct stored_plan *idle;
    size_t idle_count;
    uv_timer_t *expiry; /* NULL while no plan is idle */
};

/* These four return a new reference, or NULL. */
struct stored_plan *plan_store_find(struct plan_store *store, const char *id, size_t length);
struct stored_plan *plan_store_find_by_params(struct plan_store *store,
                                              const unsigned char *params_digest);
/*
 * Takes over `fresh`, or discards it in favour of the same plan. With a digest (else NULL), those
 * params are answered from the store from now on.
 */
struct stored_plan *plan_store_add(struct plan_store *store, struct stored_plan *fresh,
                                   const unsigned char *params_digest, struct mp_error *error);
/* The same, whatever the limit, for a plan that a region had before a restart. */
struct stored_plan *plan_store_adopt(struct plan_store *store, struct stored_plan *fresh);

/* Forgets the plans that have been idle for too long, and sees to the others in their time. */
void plan_store_expire(struct plan_store *store);

struct stored_plan *plan_ref(struct stored_plan *plan);
void plan_unref(struct stored_plan *plan);
/* Frees a plan that is in no store. Accepts NULL. */
void plan_discard(const struct plans *plans, struct stored_plan *plan);
/* What it counts against its uid's limit. */
size_t plan_footprint(const struct stored_plan *plan);
