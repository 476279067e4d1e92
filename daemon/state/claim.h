/*
 * A claim: a reserve or an attach that has no answer yet. It may wait for a name (name_wait.h),
 * then in the queue (queue.h), then for pages (grant.h), and ends in one call of its `done`.
 */
#pragma once

#include "daemon/state/hold.h"

/* Either `error` is NULL, or the other two are. They last for the call. */
typedef void claim_callback(void *context, const struct answer *answer, const struct region *region,
                            const struct mp_error *error);

/* What a claim is waiting in. */
struct stage {
    void (*leave)(struct claim *claim);
    /* Says why its wait came to nothing. NULL for a stage that ends by itself. */
    void (*explain_timeout)(const struct claim *claim, struct mp_error *error);
};

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_SLOTS,
    OBSTACLE_BUDGET,
    OBSTACLE_QUEUE, /* it would fit, but an earlier claim of its uid does not */
    OBSTACLE_ADDRESSES,
};

struct claim {
    struct client *client;
    struct stored_plan *plan; /* NULL for an attach */
    struct terms terms;
    uint64_t seq; /* or MP_NONE */
    claim_callback *done;
    void *context;

    struct hold *hold;         /* once there is a region */
    const struct stage *stage; /* NULL between stages */
    uv_timer_t *deadline;
    struct awaited_name *awaited; /* while it waits for a name */
    uint64_t arrival;             /* in the queue */
    bool has_waited, is_in_line, has_promise;
    enum obstacle obstacle; /* the latest */
    struct commit *commit;
    struct claim *prev, *next;     /* in the line, or among a name's waiters */
    struct claim *ahead, *behind;  /* in its group */
    struct claim *earlier, *later; /* of the client */
};

/* `done` is not called before claim_start, in admission.h. */
struct claim *claim_new(struct client *client, struct stored_plan *plan, const struct terms *terms,
                        uint64_t seq, claim_callback *done, void *context);
/* Ends its wait, as its deadline would. */
void claim_hurry(struct claim *claim);
/* Ends it without a call of `done`. */
void claim_free(struct claim *claim);

/* For the stages. The first leaves the present one for another, or with NULL for none. */
void claim_enter(struct claim *claim, const struct stage *stage);
/* Starts the time that its terms let it wait, unless that is running. */
void claim_start_clock(struct claim *claim);
/* These end it. The first confirms its hold. */
void claim_succeed(struct claim *claim);
void claim_fail(struct claim *claim, const struct mp_error *error);
