/* A plan in the making, for all the tickets that want it. */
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

bool plans_init(struct plans *plans, uv_loop_t *loop, const struct settings *settings);

/* Gives a surveyed ticket to an equal job, or to a new one. Fails if that could never run. */
bool plan_job_take(struct plan_ticket *ticket, struct mp_error *error);
/* One of its tickets has been hurried. */
void plan_job_heed_haste(struct plan_job *self);
/* False while the job waits to begin. */
bool plan_job_progress(const struct plan_job *self, uint64_t *peak, uint64_t *bound);
/* The answer to a ticket that no work was done for. */
void plan_job_fail_unbegun(struct mp_error *error);
