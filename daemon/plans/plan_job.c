#include "daemon/plans/plan_job.h"

#include "daemon/base/allocate.h"
#include "daemon/plans/plan_task.h"
#include "proto/numbers.h"

#include <sodium.h>

enum {
    PLANS_AT_ONCE = 32,
    PLANS_AT_ONCE_PER_UID = 4,
    /* Below the loop and the pager, so that a search delays no reserve. */
    PLANNER_NICENESS = 5,
    PROGRESS_INTERVAL_MS = 100,
    MOST_TO_DIGEST_ON_THE_LOOP = 16 << 10,
};

struct plan_job {
    struct job job;
    struct plan_ticket *ticket;
    struct plan_store *store;
    bool is_abandoned;
    unsigned char digest[DIGEST_BYTES];
    struct plan_task task;
    struct stored_plan *fresh;     /* the task's result, or NULL */
    uv_timer_t *ticker, *deadline; /* NULL unless the job went on to solving */
    uint64_t started_ms;
};

bool plans_init(struct plans *plans, uv_loop_t *loop, const struct settings *settings)
{
    *plans = (struct plans){loop, settings};
    return workers_init(&plans->planners, loop, PLANS_AT_ONCE, PLANS_AT_ONCE_PER_UID,
                        PLANNER_NICENESS);
}

static struct plan_job *plan_job_of(struct job *job)
{
    return CONTAINER_OF(job, struct plan_job, job);
}

static struct plan_job *plan_job_new(struct plan_ticket *ticket, struct plan_store *store)
{
    struct plan_job *self = ticket->job = must_allocate(sizeof *self);
    self->ticket = ticket;
    self->store = store;
    self->job.share = &store->share;
    self->task.params = ticket->params;
    self->task.params_size = ticket->params_size;
    self->task.max_threads = (unsigned)store->plans->settings->search_threads;
    self->task.stop = &self->job.stop;
    self->task.progress.peak = MP_NONE;
    /* The answer if the task never runs. */
    mp_error_set(&self->task.error, MP_UNDECIDED, MP_NO_INDEX,
                 "the request was cancelled before planning began");
    return self;
}

/* Takes the reference over. */
static void conclude(struct plan_job *self, struct stored_plan *plan, const struct verdict *verdict)
{
    self->ticket->done(self->ticket, plan, verdict, &self->task.error);
    plan_unref(plan);
    timer_free(self->ticker);
    timer_free(self->deadline);
    free(self);
}

static void submit(struct plan_job *self, bool (*step)(struct job *), void (*finish)(struct job *))
{
    self->job.step = step;
    self->job.finish = finish;
    workers_submit(&self->store->plans->planners, &self->job);
}

void plan_ticket_hurry(struct plan_ticket *ticket)
{
    workers_cancel(&ticket->job->store->plans->planners, &ticket->job->job);
}

void plan_ticket_abandon(struct plan_ticket *ticket)
{
    ticket->job->is_abandoned = true;
    plan_ticket_hurry(ticket);
}

static void tick(uv_timer_t *ticker)
{
    struct plan_job *self = ticker->data;
    if (!self->is_abandoned && self->task.wants_progress)
        self->ticket->progress(self->ticket, self->task.progress.peak, self->task.progress.bound,
                               uv_now(ticker->loop) - self->started_ms);
}

static void at_deadline(uv_timer_t *deadline)
{
    plan_ticket_hurry(deadline->data);
}

/* Every search ticks: whether progress is wanted is known only once a worker has decoded it. */
static void start_timers(struct plan_job *self)
{
    const struct plans *plans = self->store->plans;
    self->started_ms = uv_now(plans->loop);
    self->ticker = timer_new(plans->loop, self);
    uv_timer_start(self->ticker, tick, PROGRESS_INTERVAL_MS, PROGRESS_INTERVAL_MS);
    self->deadline = timer_new(plans->loop, self->ticket);
    timer_start_deadline(self->deadline, at_deadline,
                         settings_limit(plans->settings, self->store->uid, RESOURCE_SEARCH_MS));
}

static void deliver(struct job *job)
{
    struct plan_job *self = plan_job_of(job);
    struct plan_task *task = &self->task;
    const unsigned char *digest = task->repeatable && !job->stop ? self->digest : NULL;
    struct stored_plan *plan = NULL;
    if (task->succeeded && !self->is_abandoned)
        plan = plan_store_add(self->store, self->fresh, digest, &task->error);
    else
        plan_discard(self->store->plans, self->fresh);
    conclude(self, plan, &task->verdict);
}

static bool run_task(struct plan_job *self, void (*run)(struct plan_task *))
{
    struct plan_task *task = &self->task;
    /* A uid's searches share the threads that one of them would get. */
    task->max_threads = (unsigned)larger(1, task->max_threads / self->job.running_in_share);
    run(task);
    if (!task->succeeded)
        return true;
    self->fresh = must_allocate(sizeof *self->fresh);
    *self->fresh = (struct stored_plan){task->result, task->verdict};
    struct plan_observer *observer = self->store->plans->observer;
    task->succeeded = !observer || observer->plan_made(observer, self->fresh, &task->error);
    return true;
}

static bool solve(struct job *job)
{
    return run_task(plan_job_of(job), plan_task_solve);
}

static bool verify(struct job *job)
{
    return run_task(plan_job_of(job), plan_task_verify);
}

static bool take_digest(struct job *job)
{
    struct plan_job *self = plan_job_of(job);
    crypto_generichash(self->digest, sizeof self->digest, (const unsigned char *)self->task.params,
                       self->task.params_size, NULL, 0);
    return true;
}

static void consult_store(struct job *job)
{
    struct plan_job *self = plan_job_of(job);
    struct stored_plan *plan =
        job->stop ? NULL : plan_store_find_by_params(self->store, self->digest);
    if (plan || job->stop) {
        conclude(self, plan, plan ? &plan->verdict : NULL);
    } else {
        start_timers(self);
        submit(self, solve, deliver);
    }
}

void plan_ticket_solve(struct plan_ticket *ticket, struct plan_store *store)
{
    struct plan_job *self = plan_job_new(ticket, store);
    if (ticket->params_size > MOST_TO_DIGEST_ON_THE_LOOP) {
        submit(self, take_digest, consult_store);
    } else {
        take_digest(&self->job);
        consult_store(&self->job);
    }
}

void plan_ticket_verify(struct plan_ticket *ticket, struct plan_store *store)
{
    submit(plan_job_new(ticket, store), verify, deliver);
}
