/* `plan` and `verify`: looks in the cache, and otherwise has a worker do the planning. */
#include "daemon/methods/methods.h"

#include "daemon/base/allocate.h"
#include "daemon/plans/plan_task.h"
#include "proto/numbers.h"

#include <sodium.h>

enum {
    PROGRESS_INTERVAL_MS = 100
};

struct plan_job {
    struct job job;
    struct request *request; /* NULL once abandoned */
    struct account *account;
    struct message message;
    unsigned char digest[DIGEST_BYTES];
    struct plan_task task;
    bool is_archived;   /* the task has a result, and it would survive a restart */
    uv_timer_t *ticker; /* NULL unless the job went on to solving */
    uint64_t started_ms;
};

static struct plan_job *plan_job_of(struct job *job)
{
    return CONTAINER_OF(job, struct plan_job, job);
}

static void stop_searching(void *work)
{
    struct plan_job *self = work;
    workers_cancel(&self->account->daemon->planners, &self->job);
}

static void abandon(void *work)
{
    struct plan_job *self = work;
    self->request = NULL;
    stop_searching(self);
}

static struct plan_job *plan_job_new(struct request *request, struct message *message,
                                     size_t params_at)
{
    struct plan_job *self = must_allocate(sizeof *self);
    self->request = request;
    self->account = request->connection->account;
    self->job.share = &self->account->planning;
    self->message = *message;
    *message = (struct message){0};
    self->task.params = self->message.bytes + params_at;
    self->task.params_size = self->message.size - params_at;
    self->task.max_threads = (unsigned)self->account->daemon->settings.search_threads;
    self->task.stop = &self->job.stop;
    self->task.progress.peak = MP_NONE;
    /* The answer if the task never runs. */
    mp_error_set(&self->task.error, MP_UNDECIDED, MP_NO_INDEX,
                 "the request was cancelled before planning began");
    request->abandon = abandon;
    request->work = self;
    return self;
}

static void plan_job_free(struct plan_job *self)
{
    timer_free(self->ticker);
    archive_discard(self->account->daemon, self->task.result);
    message_clear(&self->message, self->account);
    free(self);
}

static void submit(struct plan_job *self, bool (*step)(struct job *), void (*finish)(struct job *))
{
    self->job.step = step;
    self->job.finish = finish;
    workers_submit(&self->account->daemon->planners, &self->job);
}

/* A client that is not reading gets none, so notifications never pile up. */
static void notify_progress(uv_timer_t *ticker)
{
    struct plan_job *self = ticker->data;
    if (!self->request || !self->task.wants_progress || self->request->connection->outbox.queue)
        return;
    struct reply notification = {0};
    struct mp_map params = mp_put_notification(&notification.head, "progress");
    mp_put_number(mp_key(&params, "id"), self->request->id);
    mp_put_number(mp_key(&params, "peak"), self->task.progress.peak);
    mp_put_number(mp_key(&params, "bound"), self->task.progress.bound);
    mp_put_number(mp_key(&params, "elapsed_ms"), uv_now(ticker->loop) - self->started_ms);
    connection_send(self->request->connection, &notification);
}

/* Every search gets one: whether progress is wanted is known only once a worker has decoded it. */
static void start_ticker(struct plan_job *self)
{
    uv_loop_t *loop = self->account->daemon->loop;
    self->started_ms = uv_now(loop);
    self->ticker = timer_new(loop, self);
    uv_timer_start(self->ticker, notify_progress, PROGRESS_INTERVAL_MS, PROGRESS_INTERVAL_MS);
}

/* Takes the reference over. */
static void reply_with(struct request *request, struct stored_plan *plan,
                       const struct verdict *verdict)
{
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    reply_add_plan(&reply, &result, plan, verdict, plan->for_plan);
    request_reply(request, &reply);
    plan_unref(plan);
}

static void deliver(struct job *job)
{
    struct plan_job *self = plan_job_of(job);
    struct plan_task *task = &self->task;
    if (self->request && self->is_archived) {
        struct verdict verdict = task->result->verdict;
        bool cacheable = task->repeatable && !job->stop;
        struct stored_plan *plan = plan_cache_add(self->account, task->result,
                                                  cacheable ? self->digest : NULL, &task->error);
        task->result = NULL;
        if (plan) {
            reply_with(self->request, plan, &verdict);
            self->request = NULL;
        }
    }
    if (self->request)
        request_fail(self->request, &task->error);
    plan_job_free(self);
}

static bool run_task(struct plan_job *self, void (*run)(struct plan_task *))
{
    struct plan_task *task = &self->task;
    /* A uid's searches share the threads that one of them would get. */
    task->max_threads = (unsigned)larger(1, task->max_threads / self->job.running_in_share);
    run(task);
    self->is_archived = task->result && archive_add(&self->account->daemon->ledger.archive,
                                                    task->result, &task->error);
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

static void consult_cache(struct job *job)
{
    struct plan_job *self = plan_job_of(job);
    if (job->stop) {
        deliver(job);
        return;
    }
    struct stored_plan *plan = plan_cache_find_answer(self->account, self->digest);
    if (plan) {
        reply_with(self->request, plan, &plan->verdict);
        plan_job_free(self);
    } else {
        start_ticker(self);
        request_set_deadline(self->request, account_limit(self->account, RESOURCE_SEARCH_MS));
        submit(self, solve, deliver);
    }
}

void method_plan(struct request *request, struct message *message, size_t params_at)
{
    struct plan_job *self = plan_job_new(request, message, params_at);
    request->hurry = stop_searching;
    if (self->message.size > SMALL_MESSAGE_BYTES) {
        submit(self, take_digest, consult_cache);
    } else {
        take_digest(&self->job);
        consult_cache(&self->job);
    }
}

void method_verify(struct request *request, struct message *message, size_t params_at)
{
    submit(plan_job_new(request, message, params_at), verify, deliver);
}
