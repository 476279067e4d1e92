/* A request for a plan: answered from the store, or else by a job that equal requests share. */
#pragma once

#include "daemon/plans/plan_store.h"
#include "daemon/plans/plan_survey.h"

/* Whoever wants a plan embeds this, and fills in the first five members. */
struct plan_ticket {
    const char *params; /* the encoded `[params]` of `plan` or `verify` */
    size_t params_size;
    /* Called once, perhaps at once. `plan` is lent, or NULL on failure. */
    void (*answer)(struct plan_ticket *ticket, struct stored_plan *plan,
                   const struct verdict *verdict, const struct mp_error *error);
    /* Called now and then during a search, if the params ask for that. */
    void (*progress)(struct plan_ticket *ticket, uint64_t peak, uint64_t bound,
                     uint64_t elapsed_ms);
    /* The ticket and its params must last until this call, which follows the answer. */
    void (*release)(struct plan_ticket *ticket);

    struct plan_store *store;
    struct job surveying;
    struct plan_survey survey;
    struct plan_job *job; /* from the survey's end to the answer */
    enum {
        TICKET_PATIENT,
        TICKET_HURRIED,
        TICKET_BEING_SERVED /* the best plan so far is being fetched for it */
    } haste;
    bool is_verify, is_abandoned;
    uv_timer_t *ticker, *deadline;
    uint64_t started_ms;
    struct plan_ticket *prev, *next;
};

void plan_ticket_solve(struct plan_ticket *ticket, struct plan_store *store);
void plan_ticket_verify(struct plan_ticket *ticket, struct plan_store *store);
/* Both make it end soon, but not within the call: with the best plan so far, or with none. */
void plan_ticket_hurry(struct plan_ticket *ticket);
void plan_ticket_abandon(struct plan_ticket *ticket);
