#include "daemon/plans/plan_job.h"

#include "daemon/base/allocate.h"
#include "daemon/plans/plan_task.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <malloc.h>
#include <utlist.h>

enum {
    PLANNERS = 256, /* the gate keeps the number in use below half of this */
    CLERKS = 32,
    CLERKS_PER_UID = 4,
    /* Below the loop and the pager, so that a search delays no reserve. */
    PLANNER_NICENESS = 5,
    /* A trial is counted in CPU time, and is several times what a plan without search takes. */
    TRIAL_MS = 100,
    VALUES_PER_TRIAL_MS = 100,
    TRIAL_CHECK_MS = 25,
    /* A request with a time limit joins a search that has used at most 1/this of it. */
    LATEST_JOIN = 4,
    MOST_KEPT_BY_MALLOC = 4 << 20,
    COST_WORTH_A_TRIM = 256 << 20,
};

/* A worker's result, on its way to the store. */
struct delivery {
    struct job job;
    struct plan_outcome outcome;
    struct stored_plan *fresh;
};

struct plan_job {
    struct plan_store *store;
    struct plan_survey survey;
    struct plan_ticket *tickets;
    struct gate_pass pass;
    unsigned threads; /* that the pass has memory for */
    bool is_joinable;
    UT_hash_handle hh;

    struct plan_task task;
    struct delivery run;
    struct thread_share share;
    struct plan_ticket *lender; /* whose params the run reads */
    uint64_t started_ms;
    uv_timer_t *trial;
    bool is_yielding; /* the run was stopped only to wait for a search's place */

    struct delivery interim; /* the best plan so far, for those who leave early */
    bool is_fetching, interim_is_wanted, interim_came_late;
    struct stored_plan *best; /* from the trial or an interim, or NULL */
    struct verdict best_verdict;
    struct plan_merit best_merit;
};

bool plans_init(struct plans *plans, uv_loop_t *loop, const struct settings *settings)
{
    /* Left to itself, malloc comes to keep 64 MiB for each thread that has made a large plan. */
    mallopt(M_MMAP_THRESHOLD, MOST_KEPT_BY_MALLOC);
    mallopt(M_TRIM_THRESHOLD, MOST_KEPT_BY_MALLOC);
    *plans = (struct plans){loop, settings, .gate = {settings}};
    return workers_init(&plans->planners, loop, PLANNERS, 1, PLANNER_NICENESS) &&
           workers_init(&plans->clerks, loop, CLERKS, CLERKS_PER_UID, PLANNER_NICENESS);
}

void plan_job_fail_unbegun(struct mp_error *error)
{
    mp_error_set(error, MP_UNDECIDED, MP_NO_INDEX,
                 "the request was cancelled before planning began");
}

static void close_to_newcomers(struct plan_job *self)
{
    if (self->is_joinable)
        HASH_DEL(self->store->jobs, self); // NOLINT(clang-analyzer-core.NullDereference)
    self->is_joinable = false;
}

static void free_if_done(struct plan_job *self)
{
    if (self->tickets || self->is_fetching || self->pass.place != PASS_OUTSIDE)
        return;
    plan_unref(self->best);
    plan_task_clear(&self->task);
    free(self);
}

/* On a worker. */
static void wrap_result(const struct plan_job *self, struct delivery *delivery)
{
    struct plan_outcome *outcome = &delivery->outcome;
    if (!outcome->succeeded)
        return;
    delivery->fresh = must_allocate(sizeof *delivery->fresh);
    *delivery->fresh = (struct stored_plan){outcome->result, outcome->verdict};
    struct plan_observer *observer = self->store->plans->observer;
    outcome->succeeded =
        !observer || observer->plan_made(observer, delivery->fresh, &outcome->error);
}

static bool is_wanted(const struct plan_job *self)
{
    const struct plan_ticket *ticket;
    DL_FOREACH (self->tickets, ticket)
        if (!ticket->is_abandoned)
            return true;
    return false;
}

/* Makes the result the job's best, unless it has a better. A repeatable one always wins. */
static void take_result(struct plan_job *self, struct delivery *delivery, bool is_repeatable)
{
    struct plan_outcome *outcome = &delivery->outcome;
    struct stored_plan *plan = NULL;
    if (outcome->succeeded && is_wanted(self) &&
        (is_repeatable || !self->best || !plan_merit_is_better(&self->best_merit, &outcome->merit)))
        plan = plan_store_add(self->store, delivery->fresh,
                              is_repeatable ? self->survey.digest : NULL, &outcome->error);
    else
        plan_discard(self->store->plans, delivery->fresh);
    delivery->fresh = NULL;
    if (plan || is_repeatable) {
        plan_unref(self->best);
        self->best = plan;
        self->best_verdict = outcome->verdict;
        self->best_merit = outcome->merit;
    }
}

/* Answers the tickets that are in at least this much haste. */
static void answer(struct plan_job *self, unsigned haste, const struct mp_error *error)
{
    struct plan_ticket *ticket, *following;
    DL_FOREACH_SAFE (self->tickets, ticket, following) {
        if (ticket->haste < haste)
            continue;
        DL_DELETE(self->tickets, ticket);
        ticket->job = NULL;
        timer_free(ticket->ticker);
        timer_free(ticket->deadline);
        ticket->answer(ticket, self->best, &self->best_verdict, error);
        if (ticket != self->lender)
            ticket->release(ticket);
    }
}

static bool make_interim(struct job *job)
{
    struct plan_job *self = CONTAINER_OF(job, struct plan_job, interim.job);
    self->interim_came_late =
        self->interim_is_wanted && !plan_task_best_so_far(&self->task, &self->interim.outcome);
    wrap_result(self, &self->interim);
    return true;
}

static void deliver_interim(struct job *job)
{
    struct plan_job *self = CONTAINER_OF(job, struct plan_job, interim.job);
    self->is_fetching = false;
    take_result(self, &self->interim, false);
    if (!self->interim_came_late)
        answer(self, TICKET_BEING_SERVED, &self->interim.outcome.error);
    if (self->tickets)
        plan_job_heed_haste(self);
    free_if_done(self);
}

static void fetch_interim(struct plan_job *self)
{
    self->interim_is_wanted = false;
    struct plan_ticket *ticket;
    DL_FOREACH (self->tickets, ticket) {
        if (ticket->haste == TICKET_PATIENT)
            continue;
        ticket->haste = TICKET_BEING_SERVED;
        self->is_fetching = true;
        self->interim_is_wanted |= !ticket->is_abandoned && self->pass.place == PASS_RUNNING;
    }
    if (!self->is_fetching)
        return;
    self->interim = (struct delivery){{make_interim, deliver_interim, &self->store->share}};
    plan_job_fail_unbegun(&self->interim.outcome.error);
    if (self->pass.is_search || self->pass.place == PASS_RUNNING)
        mp_error_set(&self->interim.outcome.error, MP_UNDECIDED, MP_NO_INDEX,
                     "planning was stopped before it found a plan, though one may exist");
    workers_submit(&self->store->plans->clerks, &self->interim.job);
}

void plan_job_heed_haste(struct plan_job *self)
{
    struct plans *plans = self->store->plans;
    const struct plan_ticket *patient;
    DL_SEARCH_SCALAR(self->tickets, patient, haste, TICKET_PATIENT);
    if (!patient) {
        close_to_newcomers(self);
        if (self->pass.place == PASS_RUNNING) {
            self->is_yielding = false;
            workers_cancel(&plans->planners, &self->run.job);
            return;
        }
        gate_leave(&plans->gate, &self->pass);
        gate_admit(&plans->gate);
    }
    if (!self->is_fetching)
        fetch_interim(self);
}

bool plan_job_progress(const struct plan_job *self, uint64_t *peak, uint64_t *bound)
{
    *peak = smaller(smaller(self->task.progress.peak, self->task.kept_peak),
                    self->best ? self->best->encoded.peak : MP_NONE);
    *bound = larger(self->task.progress.bound, self->best ? self->best_verdict.bound : 0);
    /* With pools, a better plan may have a higher peak, and a bound holds for its own plan only. */
    if (self->survey.shape.has_pools && self->task.progress.peak != MP_NONE) {
        *peak = self->task.progress.peak;
        *bound = smaller(self->task.progress.bound, *peak);
    }
    return self->pass.place == PASS_RUNNING || self->pass.is_search;
}

static bool run(struct job *job)
{
    struct plan_job *self = CONTAINER_OF(job, struct plan_job, run.job);
    if (self->survey.shape.may_search)
        plan_task_solve(&self->task, &self->run.outcome);
    else
        plan_task_verify(&self->task, &self->run.outcome);
    wrap_result(self, &self->run);
    if (self->pass.bytes >= COST_WORTH_A_TRIM)
        malloc_trim(0);
    return true;
}

static void end_trial(struct plan_job *self)
{
    timer_free(self->trial);
    self->trial = NULL;
}

static void deliver(struct job *job)
{
    struct plan_job *self = CONTAINER_OF(job, struct plan_job, run.job);
    struct plan_gate *gate = &self->store->plans->gate;
    const struct plan_outcome *outcome = &self->run.outcome;
    bool goes_on = self->is_yielding && (outcome->succeeded ? !outcome->verdict.optimal
                                                            : outcome->error.code == MP_UNDECIDED);
    end_trial(self);
    gate_leave(gate, &self->pass);
    if (!self->lender->job)
        self->lender->release(self->lender);
    self->lender = NULL;
    take_result(self, &self->run, outcome->repeatable && !job->stop);
    if (goes_on) {
        self->pass.is_search = true;
        gate_enter(gate, &self->pass);
    } else {
        close_to_newcomers(self);
    }
    answer(self, goes_on ? TICKET_HURRIED : TICKET_PATIENT, &outcome->error);
    free_if_done(self);
    gate_admit(gate);
}

static void check_trial(uv_timer_t *timer)
{
    struct plan_job *self = timer->data;
    struct plans *plans = self->store->plans;
    if (workers_cpu_ms(&plans->planners, &self->run.job) <
        TRIAL_MS + self->survey.shape.values / VALUES_PER_TRIAL_MS)
        return;
    end_trial(self);
    if (self->run.job.stop)
        return;
    if (gate_promote(&plans->gate, &self->pass)) {
        gate_admit(&plans->gate);
    } else {
        self->is_yielding = true;
        workers_cancel(&plans->planners, &self->run.job);
    }
}

static void start(struct gate_pass *pass)
{
    struct plan_job *self = CONTAINER_OF(pass, struct plan_job, pass);
    struct plans *plans = self->store->plans;
    self->lender = self->tickets;
    self->started_ms = uv_now(plans->loop);
    self->is_yielding = false;
    self->run = (struct delivery){{run, deliver, &self->share}};
    plan_job_fail_unbegun(&self->run.outcome.error);
    /* A uid's jobs share the threads that one of them would get. */
    uint64_t share = plans->settings->search_threads / (pass->load->trials + pass->load->searches);
    plan_task_prepare(&self->task, self->lender->params, self->lender->params_size,
                      (unsigned)larger(1, smaller(share, self->threads)));
    if (self->survey.shape.may_search && !pass->is_search) {
        self->trial = timer_new(plans->loop, self);
        uv_timer_start(self->trial, check_trial, TRIAL_CHECK_MS, TRIAL_CHECK_MS);
    }
    workers_submit(&plans->planners, &self->run.job);
}

/*
 * The estimate errs upwards, most of all for a search. So past a limit that nobody chose, a plan
 * runs as the only large one, unless it could exhaust the machine.
 */
static bool may_pass_default(const struct plan_ticket *ticket)
{
    const struct plans *plans = ticket->store->plans;
    struct plan_shape unsearched = ticket->survey.shape;
    unsearched.may_search = false;
    return gate_limit(&plans->gate, ticket->store->uid) == plans->settings->plan_memory &&
           plan_cost(&unsearched, 1) <= plans->settings->lone_plan_memory;
}

/* Gives up threads before it gives up the job. */
static bool find_cost(const struct plan_ticket *ticket, unsigned *threads, uint64_t *bytes,
                      struct mp_error *error)
{
    const struct plans *plans = ticket->store->plans;
    const struct plan_survey *survey = &ticket->survey;
    uid_t uid = ticket->store->uid;
    uint64_t most = gate_most_for_one(&plans->gate, uid);
    *threads = (unsigned)smaller(plans->settings->search_threads,
                                 survey->threads ? survey->threads : PLANNERS);
    uint64_t least = plan_cost(&survey->shape, 1);
    while (plan_cost(&survey->shape, *threads) > larger(least, most / 2))
        *threads /= 2;
    *bytes = smaller(plan_cost(&survey->shape, *threads), most);
    return least <= most || may_pass_default(ticket) ||
           mp_fail(error, MP_TOO_LARGE,
                   "planning this may take %" PRIu64 " bytes, and uid %u may have %" PRIu64
                   " for one plan; raise plan-memory in the daemon's configuration",
                   least, uid, most);
}

static struct plan_job *job_to_join(const struct plan_ticket *ticket)
{
    struct plan_job *job;
    HASH_FIND(hh, ticket->store->jobs, ticket->survey.digest, DIGEST_BYTES, job);
    if (job && job->pass.place == PASS_RUNNING &&
        uv_now(ticket->store->plans->loop) - job->started_ms >
            job->survey.time_limit_ms / LATEST_JOIN) {
        close_to_newcomers(job);
        return NULL;
    }
    return job;
}

bool plan_job_take(struct plan_ticket *ticket, struct mp_error *error)
{
    struct plan_store *store = ticket->store;
    struct plan_job *self = ticket->is_verify ? NULL : job_to_join(ticket);
    if (!self) {
        unsigned threads;
        uint64_t bytes;
        if (!find_cost(ticket, &threads, &bytes, error))
            return false;
        self = must_allocate(sizeof *self);
        *self = (struct plan_job){store, ticket->survey,
                                  .pass = {start, store->uid, &store->load, bytes},
                                  .threads = threads, .is_joinable = !ticket->is_verify};
        plan_task_init(&self->task, &self->run.job.stop);
        if (self->is_joinable)
            HASH_ADD(hh, store->jobs, survey.digest, DIGEST_BYTES, self);
        gate_enter(&store->plans->gate, &self->pass);
    }
    ticket->job = self;
    DL_APPEND(self->tickets, ticket);
    gate_admit(&store->plans->gate);
    return true;
}
