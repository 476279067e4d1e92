#include "daemon/state/claim.h"

#include "daemon/base/allocate.h"
#include "daemon/state/answer.h"
#include "daemon/state/queue.h"

struct commit {
    struct reservation *reservation;
    struct page_job work;
    struct return_watch watch;
    bool watching; /* the pager does not have it yet */
    bool has_retried;
};

static void reservation_free(struct reservation *self)
{
    free(self->commit);
    free(self);
}

static void grant(struct reservation *self)
{
    region_advance(self->hold->region, self->draft ? REGION_DRAFT : REGION_SHARED);
    answer_with_hold(self->request, EFFECT_RESERVE, self->hold);
    reservation_free(self);
}

void reservation_refuse(struct reservation *self, const struct mp_error *error)
{
    hold_release(self->hold);
    request_fail(self->request, error);
    reservation_free(self);
}

static void submit(struct return_watch *watch)
{
    struct commit *commit = CONTAINER_OF(watch, struct commit, watch);
    commit->watching = false;
    ledger_commit(&commit->reservation->daemon->ledger);
    pager_commit(&commit->reservation->daemon->pager, &commit->work);
}

static void submit_when(struct commit *commit, bool after_returns)
{
    commit->watch.done = submit;
    commit->watching = true;
    if (after_returns && commit->reservation->daemon->garbage.returning > 0)
        garbage_watch(commit->reservation->daemon, &commit->watch);
    else
        submit(&commit->watch);
}

static void finish_commit(struct job *job)
{
    struct commit *commit = CONTAINER_OF(job, struct commit, work.job);
    struct reservation *self = commit->reservation;
    const struct garbage *garbage = &self->daemon->garbage;
    if (!self->request) {
        reservation_free(self);
    } else if (commit->work.at == commit->work.end) {
        grant(self);
    } else if (!commit->has_retried && garbage->warmth.bytes + garbage->returning > 0) {
        /* The machine is short, and some of what it lacks is our garbage. */
        commit->has_retried = true;
        commit->work.has_looked = false;
        garbage_trim(self->daemon, NULL);
        submit_when(commit, true);
    } else {
        reservation_refuse(self, &commit->work.error);
    }
}

static void start_commit(struct reservation *self, struct range warm, bool is_warm)
{
    const struct region *region = self->hold->region;
    const struct stored_plan *plan = region->plan;
    uint64_t counts_at = region->base + region_counts_at(region);
    self->commit = must_allocate(sizeof *self->commit);
    self->commit->reservation = self;
    self->commit->work = (struct page_job){
        .job.finish = finish_commit,
        .fd = region->arena->fd,
        .at = region->base,
        .end = region->base + region->size,
        .warm = warm,
        .zero_from = self->zero ? 0 : counts_at,
        .header_at = plan->is_graph ? counts_at : MP_NONE,
        .header = {MP_COUNTS_MAGIC, MP_COUNTS_VERSION, (uint32_t)plan->op_count,
                   (uint32_t)plan->buffer_count},
    };
    /* Pages that are still on their way back count against the budget too. */
    const struct daemon *daemon = self->daemon;
    uint64_t resident = daemon->used + daemon->garbage.warmth.bytes + daemon->garbage.returning;
    submit_when(self->commit, !is_warm && resident > daemon->settings.budget);
}

void reservation_admit(struct reservation *self, struct extent *extent, struct range warm)
{
    struct region *region = self->hold->region;
    region_place(region, extent);
    garbage_enforce_limits(self->daemon);
    bool is_warm = !extent || (warm.from <= region->base && region->base + region->size <= warm.to);
    if (!extent || (is_warm && !self->zero && !region->plan->is_graph))
        grant(self);
    else
        start_commit(self, warm, is_warm);
}

static void abandon(void *work)
{
    struct reservation *self = work;
    bool with_pager = self->commit && !self->commit->watching;
    self->request = NULL;
    /* The pager has one thread, so the pages go back only after this commit's last step. */
    if (with_pager)
        workers_cancel(&self->daemon->pager.workers, &self->commit->work.job);
    else if (self->commit)
        garbage_unwatch(self->daemon, &self->commit->watch);
    else
        queue_leave(self);
    hold_release(self->hold);
    if (!with_pager)
        reservation_free(self);
}

/* Committing is no wait, and goes on. */
static void stop_waiting(void *work)
{
    struct reservation *self = work;
    if (self->queued)
        queue_give_up(self, MP_TIMEOUT);
}

bool reservation_start(struct request *request, struct stored_plan *plan, const struct terms *terms,
                       struct mp_error *error)
{
    struct hold *hold = region_create(request->connection->client, plan, terms, error);
    if (!hold)
        return false;
    struct reservation *self = must_allocate(sizeof *self);
    *self = (struct reservation){
        request->connection->daemon, request, hold, terms->zero, terms->draft, terms->wait_ms > 0};
    request->work = self;
    request->abandon = abandon;
    request->hurry = stop_waiting;
    if (queue_enter(self) && terms->wait_ms > 0)
        request_set_deadline(request, terms->wait_ms);
    return true;
}
