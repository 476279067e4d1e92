#include "daemon/memory/returns.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/base/observer.h"

#include <sys/stat.h>
#include <utlist.h>

/* Clients may come and go by the thousand, and all that go within this time share one look. */
enum {
    SWEEP_DELAY_MS = 250
};

struct page_return {
    struct page_job work;
    struct arena *arena;
    uint64_t size, serial;
    struct page_return *prev, *next;
    struct extent *extent; /* to free afterwards, or NULL */
};

void returns_watch(struct memory *memory, struct return_watch *watch)
{
    watch->last_serial = memory->last_serial;
    if (memory->returns)
        DL_APPEND(memory->watches, watch);
    else
        watch->done(watch);
}

void returns_unwatch(struct memory *memory, struct return_watch *watch)
{
    DL_DELETE(memory->watches, watch); // NOLINT(clang-analyzer-core.NullDereference)
}

static void finish_return(struct job *job)
{
    struct page_return *self = CONTAINER_OF(job, struct page_return, work.job);
    struct memory *memory = self->arena->memory;
    memory->returning -= self->size;
    DL_DELETE(memory->returns, self); // NOLINT(clang-analyzer-core.NullDereference)
    self->arena->may_have_remnants |= self->extent != NULL;
    if (self->extent)
        space_give_back(self->extent, EXTENT_COLD, 0);
    arena_unref(self->arena);
    free(self);
    memory->has_returned = true;

    struct return_watch *watch, *following;
    DL_FOREACH_SAFE (memory->watches, watch, following) {
        if (!memory->returns || memory->returns->serial > watch->last_serial) {
            returns_unwatch(memory, watch);
            watch->done(watch);
        }
    }
}

static void start_return(struct arena *arena, const struct extent *pages, struct extent *to_free)
{
    struct page_return *self = must_allocate(sizeof *self);
    self->work.job.finish = finish_return;
    self->work.fd = arena->fd;
    self->work.at = pages->base;
    self->work.end = pages->base + pages->size;
    self->arena = arena_ref(arena);
    /* Cold addresses have next to no pages, but must count as something. */
    self->work.at_once = pages->state == EXTENT_COLD;
    self->size = self->work.at_once ? machine_page_size() : pages->size;
    self->extent = to_free;
    self->serial = ++arena->memory->last_serial;
    DL_APPEND(arena->memory->returns, self);
    arena->memory->returning += self->size;
    NOTIFY(arena->memory->observer, pages_will_change, arena);
    pager_return(&arena->memory->pager, &self->work);
}

void return_extent(struct arena *arena, struct extent *extent)
{
    extent->is_returning = true;
    start_return(arena, extent, extent);
}

void return_pages(struct arena *arena, const struct extent *extent)
{
    start_return(arena, extent, NULL);
}

void return_remnants(struct arena *arena)
{
    if (!arena->may_have_remnants)
        return;
    arena->may_have_remnants = false;
    for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above)
        if (extent->state == EXTENT_COLD)
            start_return(arena, extent, NULL);
}

/* Too few pages, as beside an evicted region, could hide some too many elsewhere. */
static bool has_just_its_pages(const struct arena *arena)
{
    uint64_t expected = 0;
    for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above)
        if (extent->state != EXTENT_COLD)
            expected += extent->size;
    struct stat status;
    return fstat(arena->fd, &status) == 0 && (uint64_t)status.st_blocks * S_BLKSIZE == expected;
}

static void sweep_strays(uv_timer_t *sweep)
{
    const struct memory *memory = sweep->data;
    struct arena *arena;
    DL_FOREACH (memory->arenas, arena) {
        if (arena->may_have_strays && !has_just_its_pages(arena)) {
            arena->may_have_remnants = true;
            return_remnants(arena);
        }
        arena->may_have_strays = false;
    }
}

void return_strays(struct arena *arena)
{
    /* The second is for a trim that comes sooner. */
    arena->may_have_strays = arena->may_have_remnants = true;
    uv_timer_t *sweep = &arena->memory->sweep;
    if (!uv_is_active((uv_handle_t *)sweep))
        uv_timer_start(sweep, sweep_strays, SWEEP_DELAY_MS, 0);
}
