#include "daemon/memory/warm.h"

#include "daemon/base/machine.h"
#include "daemon/memory/returns.h"
#include "proto/numbers.h"

#include <utlist.h>

static struct arena *arena_of(const struct extent *extent)
{
    return CONTAINER_OF(extent->space, struct arena, space);
}

static void cool(struct extent *warm, uint64_t bytes)
{
    struct arena *arena = arena_of(warm);
    return_extent(arena, space_take_top(warm, smaller(bytes, warm->size)));
}

void warm_enforce_limits(struct memory *memory)
{
    const struct settings *settings = memory->settings;
    uint64_t limit = smaller(settings->cache, surplus(settings->budget, memory->used));
    const struct warmth *warmth = &memory->warmth;
    while (warmth->bytes > limit)
        cool(warmth->oldest, machine_whole_pages(warmth->bytes - limit));
}

static void cool_idle(uv_timer_t *idle)
{
    struct memory *memory = idle->data;
    const struct warmth *warmth = &memory->warmth;
    uint64_t now = uv_now(memory->loop), patience = memory->settings->cache_idle_ms;
    while (warmth->oldest && now - warmth->oldest->warm_since >= patience)
        cool(warmth->oldest, UINT64_MAX);
    if (warmth->oldest)
        uv_timer_start(idle, cool_idle, warmth->oldest->warm_since + patience - now, 0);
}

void warm_add(struct arena *arena, struct extent *extent)
{
    struct memory *memory = arena->memory;
    space_give_back(extent, EXTENT_WARM, uv_now(memory->loop));
    warm_enforce_limits(memory);
    if (!uv_is_active((uv_handle_t *)&memory->idle))
        uv_timer_start(&memory->idle, cool_idle, memory->settings->cache_idle_ms, 0);
}

void warm_follow_settings(struct memory *memory)
{
    warm_enforce_limits(memory);
    cool_idle(&memory->idle);
}

uint64_t warm_trim(struct memory *memory, const struct arena *arena)
{
    uint64_t before = memory->warmth.bytes;
    struct extent *extent, *following;
    DL_FOREACH_SAFE2 (memory->warmth.oldest, extent, following, newer)
        if (!arena || arena_of(extent) == arena)
            cool(extent, UINT64_MAX);
    return before - memory->warmth.bytes;
}
