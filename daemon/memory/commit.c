#include "daemon/memory/commit.h"

#include "daemon/base/allocate.h"
#include "daemon/base/observer.h"
#include "daemon/memory/returns.h"
#include "daemon/memory/warm.h"

struct commit {
    struct arena *arena;
    commit_callback *done; /* NULL once abandoned */
    void *context;
    struct page_job work;
    struct return_watch watch;
    bool is_with_pager, has_retried;
};

static void submit(struct return_watch *watch)
{
    struct commit *commit = CONTAINER_OF(watch, struct commit, watch);
    struct memory *memory = commit->arena->memory;
    commit->is_with_pager = true;
    NOTIFY(memory->observer, pages_will_change, commit->arena);
    pager_commit(&memory->pager, &commit->work);
}

static bool retry_without_warm_pages(struct commit *commit)
{
    struct memory *memory = commit->arena->memory;
    if (commit->has_retried || memory->warmth.bytes + memory->returning == 0)
        return false;
    commit->has_retried = true;
    commit->is_with_pager = commit->work.has_looked = false;
    warm_trim(memory, NULL);
    returns_watch(memory, &commit->watch);
    return true;
}

static void finish(struct job *job)
{
    struct commit *commit = CONTAINER_OF(job, struct commit, work.job);
    bool is_whole = commit->work.at == commit->work.end;
    if (commit->done && !is_whole && retry_without_warm_pages(commit))
        return;
    if (commit->done)
        commit->done(commit->context, is_whole ? NULL : &commit->work.error);
    free(commit);
}

struct commit *commit_start(struct arena *arena, const struct page_job *work, commit_callback *done,
                            void *context)
{
    struct commit *commit = must_allocate(sizeof *commit);
    *commit = (struct commit){arena, done, context, *work, {.done = submit}};
    commit->work.job.finish = finish;
    commit->work.fd = arena->fd;
    /* Pages that are still on their way back count against the budget too. */
    struct memory *memory = arena->memory;
    uint64_t resident = memory->used + memory->warmth.bytes + memory->returning;
    if (!range_covers(work->warm, work->at, work->end) && resident > memory->settings->budget)
        returns_watch(memory, &commit->watch);
    else
        submit(&commit->watch);
    return commit;
}

void commit_abandon(struct commit *commit)
{
    struct memory *memory = commit->arena->memory;
    commit->done = NULL;
    if (commit->is_with_pager) {
        workers_cancel(&memory->pager.workers, &commit->work.job);
    } else {
        returns_unwatch(memory, &commit->watch);
        free(commit);
    }
}
