#include "daemon/space.h"

#include "daemon/log.h"

#include <stdlib.h>
#include <utlist.h>

static unsigned bin_of(uint64_t size)
{
    return SPACE_BINS - 1 - (unsigned)__builtin_clzll(size);
}

static void file_as_free(struct space *space, struct extent *extent)
{
    extent->taken = false;
    DL_PREPEND(space->bins[bin_of(extent->size)], extent);
}

static void unfile(struct space *space, struct extent *extent)
{
    extent->taken = true;
    DL_DELETE(space->bins[bin_of(extent->size)], extent);
}

/* Leaves `size` bytes in the extent and returns the rest. */
static struct extent *split(struct extent *extent, uint64_t size)
{
    struct extent *rest = must_allocate(sizeof *rest);
    *rest = (struct extent){extent->base + size, extent->size - size, true, extent, extent->above};
    if (rest->above)
        rest->above->below = rest;
    extent->above = rest;
    extent->size = size;
    return rest;
}

static void absorb_above(struct extent *extent)
{
    struct extent *above = extent->above;
    extent->size += above->size;
    extent->above = above->above;
    if (extent->above)
        extent->above->below = extent;
    free(above);
}

void space_init(struct space *space, uint64_t size)
{
    *space = (struct space){.lowest = must_allocate(sizeof *space->lowest)};
    space->lowest->size = size;
    file_as_free(space, space->lowest);
}

void space_clear(struct space *space)
{
    while (space->lowest->above)
        absorb_above(space->lowest);
    free(space->lowest);
}

static struct extent *find_room(const struct space *space, uint64_t size, uint64_t alignment)
{
    struct extent *extent;
    for (unsigned bin = bin_of(size); bin < SPACE_BINS; bin++)
        DL_FOREACH (space->bins[bin], extent)
            if (round_up(extent->base, alignment) + size <= extent->base + extent->size)
                return extent;
    return NULL;
}

struct extent *space_take(struct space *space, uint64_t size, uint64_t alignment)
{
    struct extent *extent = find_room(space, size, alignment);
    if (!extent)
        return NULL;
    unfile(space, extent);
    uint64_t padding = round_up(extent->base, alignment) - extent->base;
    if (padding > 0) {
        extent = split(extent, padding);
        file_as_free(space, extent->below);
    }
    if (extent->size > size)
        file_as_free(space, split(extent, size));
    return extent;
}

void space_give_back(struct space *space, struct extent *extent)
{
    if (extent->above && !extent->above->taken) {
        unfile(space, extent->above);
        absorb_above(extent);
    }
    if (extent->below && !extent->below->taken) {
        extent = extent->below;
        unfile(space, extent);
        absorb_above(extent);
    }
    file_as_free(space, extent);
}
