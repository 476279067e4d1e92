#include "daemon/plans/plan_ticket.h"

#include "daemon/base/allocate.h"

enum {
    PROGRESS_INTERVAL_MS = 100,
    MOST_TO_SURVEY_ON_THE_LOOP = 16 << 10,
};

void plan_ticket_hurry(struct plan_ticket *ticket)
{
    if (ticket->haste != TICKET_PATIENT)
        return;
    ticket->haste = TICKET_HURRIED;
    if (ticket->job)
        plan_job_heed_haste(ticket->job);
    else
        workers_cancel(&ticket->store->plans->clerks, &ticket->surveying);
}

void plan_ticket_abandon(struct plan_ticket *ticket)
{
    ticket->is_abandoned = true;
    plan_ticket_hurry(ticket);
}

static void tick(uv_timer_t *ticker)
{
    struct plan_ticket *ticket = ticker->data;
    uint64_t peak, bound;
    if (!ticket->is_abandoned && plan_job_progress(ticket->job, &peak, &bound))
        ticket->progress(ticket, peak, bound, uv_now(ticker->loop) - ticket->started_ms);
}

static void at_deadline(uv_timer_t *deadline)
{
    plan_ticket_hurry(deadline->data);
}

static void start_timers(struct plan_ticket *ticket)
{
    const struct plans *plans = ticket->store->plans;
    ticket->started_ms = uv_now(plans->loop);
    if (ticket->survey.wants_progress) {
        ticket->ticker = timer_new(plans->loop, ticket);
        uv_timer_start(ticket->ticker, tick, PROGRESS_INTERVAL_MS, PROGRESS_INTERVAL_MS);
    }
    ticket->deadline = timer_new(plans->loop, ticket);
    timer_start_deadline(ticket->deadline, at_deadline,
                         settings_limit(plans->settings, ticket->store->uid, RESOURCE_SEARCH_MS));
}

static bool survey(struct job *job)
{
    struct plan_ticket *ticket = CONTAINER_OF(job, struct plan_ticket, surveying);
    plan_survey_take(&ticket->survey, ticket->params, ticket->params_size);
    ticket->survey.shape.may_search = !ticket->is_verify;
    return true;
}

static void find_answer(struct job *job)
{
    struct plan_ticket *ticket = CONTAINER_OF(job, struct plan_ticket, surveying);
    struct stored_plan *plan = NULL;
    struct mp_error error;
    plan_job_fail_unbegun(&error);
    if (ticket->haste == TICKET_PATIENT) {
        if (!ticket->is_verify)
            plan = plan_store_find_by_params(ticket->store, ticket->survey.digest);
        if (!plan && plan_job_take(ticket, &error)) {
            if (!ticket->is_verify)
                start_timers(ticket);
            return;
        }
    }
    ticket->answer(ticket, plan, plan ? &plan->verdict : NULL, &error);
    ticket->release(ticket);
    plan_unref(plan);
}

void plan_ticket_solve(struct plan_ticket *ticket, struct plan_store *store)
{
    ticket->store = store;
    ticket->surveying = (struct job){survey, find_answer, &store->share};
    if (ticket->params_size > MOST_TO_SURVEY_ON_THE_LOOP) {
        workers_submit(&store->plans->clerks, &ticket->surveying);
    } else {
        survey(&ticket->surveying);
        find_answer(&ticket->surveying);
    }
}

void plan_ticket_verify(struct plan_ticket *ticket, struct plan_store *store)
{
    ticket->is_verify = true;
    plan_ticket_solve(ticket, store);
}
