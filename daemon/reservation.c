#include "daemon/reservation.h"

#include "daemon/log.h"

#include <inttypes.h>
#include <utlist.h>

struct reservation {
    struct daemon *daemon;
    struct request *request; /* NULL once abandoned */
    struct hold *hold;
    struct terms terms;
    bool committing;
    struct page_job commit;
    struct reservation *prev, *next; /* in daemon->waiting, until it commits */
};

void answer_put(struct mp_map *result, const struct answer *answer)
{
    mp_put_number(mp_key(result, "region"), answer->hold);
    mp_put_number(mp_key(result, "base"), answer->base);
    mp_put_number(mp_key(result, "size"), answer->size);
}

void reservation_reply(struct request *request, const struct answer *answer)
{
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    answer_put(&result, answer);
    request_reply(request, &reply);
}

static void grant(struct reservation *self)
{
    struct daemon *daemon = self->daemon;
    struct region *region = self->hold->region;
    region->ready = true;
    region->kept = self->terms.keep;
    daemon->region_count++;
    daemon->peak = daemon->used > daemon->peak ? daemon->used : daemon->peak;
    struct answer answer = {self->request->seq, EFFECT_RESERVE, self->hold->id, region->base,
                            region->size};
    client_remember(self->hold->client, answer);
    reservation_reply(self->request, &answer);
    free(self);
}

static void refuse(struct reservation *self, const struct mp_error *error)
{
    hold_release(self->hold);
    request_fail(self->request, error);
    free(self);
}

static void finish_commit(struct job *job)
{
    struct reservation *self = CONTAINER_OF(job, struct reservation, commit.job);
    if (!self->request)
        free(self);
    else if (self->commit.at < self->commit.end)
        refuse(self, &self->commit.error);
    else
        grant(self);
}

static void abandon(void *work)
{
    struct reservation *self = work;
    self->request = NULL;
    /* The pager has one thread, so the pages go back only after this commit's last step. */
    if (self->committing)
        workers_cancel(&self->daemon->pager.workers, &self->commit.job);
    hold_release(self->hold);
    if (!self->committing) {
        DL_DELETE(self->daemon->waiting, self);
        free(self);
    }
}

static void commit(struct reservation *self, struct extent *extent)
{
    struct region *region = self->hold->region;
    region_place(region, extent);
    self->committing = true;
    uint64_t counts_at = region->base + region_counts_at(region);
    self->commit = (struct page_job){.job.finish = finish_commit,
                                     .fd = region->arena->fd,
                                     .at = region->base,
                                     .end = region->base + region->size,
                                     .zero_from = self->terms.zero ? 0 : counts_at,
                                     .header_at = region->plan->is_graph ? counts_at : MP_NONE,
                                     .header = {MP_COUNTS_MAGIC, MP_COUNTS_VERSION,
                                                (uint32_t)region->plan->op_count,
                                                (uint32_t)region->plan->buffer_count}};
    pager_commit(&self->daemon->pager, &self->commit);
}

static void leave_queue(struct reservation *self)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list
    DL_DELETE(self->daemon->waiting, self);
}

/* It stays in the queue only while pages that it needs are on their way back. */
static void admit(struct reservation *self)
{
    struct daemon *daemon = self->daemon;
    struct region *region = self->hold->region;
    uint64_t free_bytes = daemon->settings.budget - daemon->used;
    struct extent *extent = NULL;
    if (region->size + daemon->returning <= free_bytes)
        extent = space_take(&region->arena->space, region->size, region->plan->alignment);
    if (!extent && region->size <= free_bytes && daemon->returning > 0)
        return;

    leave_queue(self);
    if (extent) {
        commit(self, extent);
        return;
    }
    struct mp_error error;
    mp_error_set(&error, MP_NO_MEMORY, MP_NO_INDEX,
                 "%" PRIu64 " bytes were asked for, and %" PRIu64 " of the budget of %" PRIu64
                 " are free%s",
                 region->size, free_bytes, daemon->settings.budget,
                 region->size <= free_bytes ? ", but not in one piece" : "");
    refuse(self, &error);
}

void reservations_admit(struct daemon *daemon)
{
    struct reservation *self, *following;
    DL_FOREACH_SAFE (daemon->waiting, self, following)
        admit(self);
}

void reservation_start(struct request *request, struct hold *hold, struct terms terms)
{
    struct reservation *self = must_allocate(sizeof *self);
    *self = (struct reservation){request->connection->daemon, request, hold, terms};
    if (hold->region->size == 0) {
        grant(self);
        return;
    }
    request->abandon = abandon;
    request->work = self;
    DL_APPEND(self->daemon->waiting, self);
    admit(self);
}
