/* A plan in the making: found in the store, or else made or verified by a worker. */
#pragma once

#include "daemon/plans/plan_store.h"

/* Whoever wants a plan embeds this. It and the params must last until `done`. */
struct plan_ticket {
    const char *params; /* the encoded `[params]` of `plan` or `verify` */
    size_t params_size;
    /* Called once, perhaps at once. `plan` is lent, or NULL on failure. */
    void (*done)(struct plan_ticket *ticket, struct stored_plan *plan,
                 const struct verdict *verdict, const struct mp_error *error);
    /* Called now and then during a search, if the params ask for that. */
    void (*progress)(struct plan_ticket *ticket, uint64_t peak, uint64_t bound,
                     uint64_t elapsed_ms);
    struct plan_job *job;
};

bool plans_init(struct plans *plans, uv_loop_t *loop, const struct settings *settings);

void plan_ticket_solve(struct plan_ticket *ticket, struct plan_store *store);
void plan_ticket_verify(struct plan_ticket *ticket, struct plan_store *store);
/* Both make it end soon: with the best plan so far, or with none. */
void plan_ticket_hurry(struct plan_ticket *ticket);
void plan_ticket_abandon(struct plan_ticket *ticket);
