#include "daemon/memory/warm.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/memory/arena.h"
#include "proto/numbers.h"

#include <stdlib.h>
#include <utlist.h>

struct page_return {
    struct page_job work;
    struct arena *arena;
    uint64_t size, serial;
    struct page_return *prev, *next;
    struct extent *extent; /* to free afterwards, or NULL */
};

void garbage_init(struct daemon *daemon)
{
    uv_timer_init(daemon->loop, &daemon->garbage.idle);
    daemon->garbage.idle.data = daemon;
}

void garbage_watch(struct daemon *daemon, struct return_watch *watch)
{
    watch->last_serial = daemon->garbage.last_serial;
    DL_APPEND(daemon->garbage.watches, watch);
}

void garbage_unwatch(struct daemon *daemon, struct return_watch *watch)
{
    DL_DELETE(daemon->garbage.watches, watch); // NOLINT(clang-analyzer-core.NullDereference)
}

static void finish_return(struct job *job)
{
    struct page_return *self = CONTAINER_OF(job, struct page_return, work.job);
    struct daemon *daemon = self->arena->daemon;
    daemon->garbage.returning -= self->size;
    DL_DELETE(daemon->garbage.returns, self); // NOLINT(clang-analyzer-core.NullDereference)
    self->arena->may_have_remnants |= self->extent != NULL;
    if (self->extent)
        space_give_back(self->extent, EXTENT_COLD, 0);
    arena_unref(self->arena);
    free(self);
    daemon->room_changed = true;

    struct return_watch *watch, *following;
    DL_FOREACH_SAFE (daemon->garbage.watches, watch, following) {
        if (!daemon->garbage.returns || daemon->garbage.returns->serial > watch->last_serial) {
            garbage_unwatch(daemon, watch);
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
    self->serial = ++arena->daemon->garbage.last_serial;
    DL_APPEND(arena->daemon->garbage.returns, self);
    arena->daemon->garbage.returning += self->size;
    ledger_commit(&arena->daemon->ledger);
    pager_return(&arena->daemon->pager, &self->work);
}

void garbage_return(struct arena *arena, struct extent *extent)
{
    start_return(arena, extent, extent);
}

void garbage_hollow(struct arena *arena, const struct extent *extent)
{
    start_return(arena, extent, NULL);
}

void garbage_sweep(struct arena *arena)
{
    if (!arena->may_have_remnants)
        return;
    arena->may_have_remnants = false;
    for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above)
        if (extent->state == EXTENT_COLD)
            start_return(arena, extent, NULL);
}

static struct arena *arena_of(const struct extent *extent)
{
    return CONTAINER_OF(extent->space, struct arena, space);
}

static void cool(struct extent *warm, uint64_t bytes)
{
    struct arena *arena = arena_of(warm);
    garbage_return(arena, space_take_top(warm, smaller(bytes, warm->size)));
}

void garbage_enforce_limits(struct daemon *daemon)
{
    const struct settings *settings = &daemon->settings;
    uint64_t limit = smaller(settings->cache, surplus(settings->budget, daemon->used));
    const struct warmth *warmth = &daemon->garbage.warmth;
    while (warmth->bytes > limit)
        cool(warmth->oldest, machine_whole_pages(warmth->bytes - limit));
}

static void cool_idle(uv_timer_t *idle)
{
    struct daemon *daemon = idle->data;
    const struct warmth *warmth = &daemon->garbage.warmth;
    uint64_t now = uv_now(daemon->loop), patience = daemon->settings.cache_idle_ms;
    while (warmth->oldest && now - warmth->oldest->warm_since >= patience)
        cool(warmth->oldest, UINT64_MAX);
    if (warmth->oldest)
        uv_timer_start(idle, cool_idle, warmth->oldest->warm_since + patience - now, 0);
}

void garbage_keep(struct arena *arena, struct extent *extent)
{
    struct daemon *daemon = arena->daemon;
    space_give_back(extent, EXTENT_WARM, uv_now(daemon->loop));
    garbage_enforce_limits(daemon);
    if (!uv_is_active((uv_handle_t *)&daemon->garbage.idle))
        uv_timer_start(&daemon->garbage.idle, cool_idle, daemon->settings.cache_idle_ms, 0);
}

void garbage_follow_settings(struct daemon *daemon)
{
    garbage_enforce_limits(daemon);
    cool_idle(&daemon->garbage.idle);
}

uint64_t garbage_trim(struct daemon *daemon, const struct arena *arena)
{
    uint64_t before = daemon->garbage.warmth.bytes;
    struct extent *extent, *following;
    DL_FOREACH_SAFE2 (daemon->garbage.warmth.oldest, extent, following, newer)
        if (!arena || arena_of(extent) == arena)
            cool(extent, UINT64_MAX);
    return before - daemon->garbage.warmth.bytes;
}
