#include "daemon/memory/space.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/memory/ceiling.h"
#include "proto/numbers.h"

#include <stdlib.h>
#include <utlist.h>

/* Searches give up after so many extents, so that a reserve takes no longer among thousands. */
enum {
    MOST_TRIES = 8
};

#define NO_ROOM UINT64_MAX

struct need {
    uint64_t size, alignment, ceiling;
};

static unsigned bin_of(uint64_t size)
{
    return SPACE_BINS - 1 - (unsigned)__builtin_clzll(size);
}

static uint64_t end_of(const struct extent *extent)
{
    return extent->base + extent->size;
}

static bool is_free(const struct extent *extent)
{
    return extent && extent->state != EXTENT_TAKEN;
}

static void file_as(struct extent *extent, enum extent_state state)
{
    struct space *space = extent->space;
    extent->state = state;
    extent->is_returning = false;
    DL_PREPEND(space->bins[state][bin_of(extent->size)], extent);
    if (state != EXTENT_WARM)
        return;
    DL_APPEND2(space->warmth->oldest, extent, older, newer);
    space->warm_bytes += extent->size;
    space->warmth->bytes += extent->size;
}

static void unfile(struct extent *extent)
{
    struct space *space = extent->space;
    // NOLINTBEGIN(clang-analyzer-core.NullDereference): a free extent is in its lists
    DL_DELETE(space->bins[extent->state][bin_of(extent->size)], extent);
    if (extent->state == EXTENT_WARM) {
        DL_DELETE2(space->warmth->oldest, extent, older, newer);
        space->warm_bytes -= extent->size;
        space->warmth->bytes -= extent->size;
    }
    // NOLINTEND(clang-analyzer-core.NullDereference)
    extent->state = EXTENT_TAKEN;
}

/* Cuts a free extent in two free ones, which keep its place among the warm. Returns the upper. */
static struct extent *split(struct extent *extent, uint64_t at)
{
    struct space *space = extent->space;
    struct extent *upper = must_allocate(sizeof *upper);
    *upper = (struct extent){
        space, at, end_of(extent) - at, extent->state, extent->warm_since, extent, extent->above};
    if (upper->above)
        upper->above->below = upper;
    extent->above = upper;

    struct extent **bins = space->bins[extent->state];
    DL_DELETE(bins[bin_of(extent->size)], extent); // NOLINT(clang-analyzer-core.NullDereference)
    extent->size = at - extent->base;
    DL_PREPEND(bins[bin_of(extent->size)], extent);
    DL_PREPEND(bins[bin_of(upper->size)], upper);
    if (extent->state == EXTENT_WARM)
        DL_APPEND_ELEM2(space->warmth->oldest, extent, upper, older, newer);
    return upper;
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

/* Takes a free range that starts in `extent`. */
static struct extent *carve(struct extent *extent, uint64_t base, uint64_t size)
{
    if (extent->base < base)
        extent = split(extent, base);
    for (struct extent *piece = extent;; piece = extent->above) {
        if (end_of(piece) > base + size)
            split(piece, base + size);
        unfile(piece);
        if (piece != extent)
            absorb_above(extent);
        if (extent->size == size)
            return extent;
    }
}

void space_init(struct space *space, uint64_t size, struct warmth *warmth)
{
    *space = (struct space){.warmth = warmth,
                            .sure_budget = ceiling_budget_within(size),
                            .lowest = must_allocate(sizeof *space->lowest)};
    *space->lowest = (struct extent){space, 0, size};
    file_as(space->lowest, EXTENT_COLD);
}

void space_clear(struct space *space)
{
    while (space->lowest->above)
        absorb_above(space->lowest);
    free(space->lowest);
}

struct extent *space_take_at(struct extent *extent, uint64_t base, uint64_t size)
{
    while (extent->base > base)
        extent = extent->below;
    while (end_of(extent) <= base)
        extent = extent->above;
    return carve(extent, base, size);
}

static struct extent *take_within(struct space *space, enum extent_state state, struct need need)
{
    for (unsigned bin = bin_of(need.size); bin < SPACE_BINS; bin++) {
        struct extent *extent = space->bins[state][bin];
        for (int tries = 0; extent && tries < MOST_TRIES; tries++, extent = extent->next) {
            uint64_t base = align_up(extent->base, need.alignment);
            if (base + need.size <= smaller(end_of(extent), need.ceiling))
                return carve(extent, base, need.size);
        }
    }
    return NULL;
}

/* The base of a free range that overlaps the extent. */
static uint64_t room_around(const struct extent *extent, struct need need)
{
    const struct extent *top = extent, *bottom = extent;
    uint64_t base = align_up(extent->base, need.alignment);
    for (size_t k = 0; k < MOST_TRIES && end_of(top) < base + need.size && is_free(top->above); k++)
        top = top->above;
    uint64_t end = smaller(end_of(top), need.ceiling);
    if (end >= base + need.size)
        return base;
    if (end < need.size || end <= extent->base)
        return NO_ROOM;
    base = (end - need.size) & ~(need.alignment - 1);
    for (size_t k = 0; k < MOST_TRIES && bottom->base > base && is_free(bottom->below); k++)
        bottom = bottom->below;
    return bottom->base <= base ? base : NO_ROOM;
}

/* Grows one of the largest warm extents into its free neighbours. */
static struct extent *take_around_warm(struct space *space, struct need need, struct range *warm)
{
    int tries = 0;
    for (unsigned bin = SPACE_BINS; bin-- > 0;) {
        for (struct extent *extent = space->bins[EXTENT_WARM][bin]; extent && tries < MOST_TRIES;
             extent = extent->next, tries++) {
            uint64_t base = room_around(extent, need);
            if (base == NO_ROOM)
                continue;
            *warm = (struct range){extent->base, end_of(extent)};
            return space_take_at(extent, base, need.size);
        }
    }
    return NULL;
}

static bool is_free_soon(const struct extent *extent)
{
    return is_free(extent) || extent->is_returning;
}

/* Where the lowest run of usable extents with enough room starts. It misses nothing. */
static struct extent *first_fit(const struct space *space, struct need need,
                                bool (*is_usable)(const struct extent *))
{
    struct extent *first = NULL;
    for (struct extent *extent = space->lowest; extent && extent->base < need.ceiling;
         extent = extent->above) {
        first = !is_usable(extent) ? NULL : first ? first : extent;
        if (first && align_up(first->base, need.alignment) + need.size <=
                         smaller(end_of(extent), need.ceiling))
            return first;
    }
    return NULL;
}

static struct extent *take(struct space *space, struct need need, struct range *warm)
{
    struct extent *extent =
        space->warm_bytes >= need.size ? take_within(space, EXTENT_WARM, need) : NULL;
    *warm = extent ? (struct range){extent->base, end_of(extent)} : (struct range){0, 0};
    if (!extent)
        extent = take_around_warm(space, need, warm);
    struct need for_huge_pages = {need.size, HUGE_PAGE_BYTES, need.ceiling};
    if (!extent)
        extent =
            take_within(space, EXTENT_COLD, need.size >= HUGE_PAGE_BYTES ? for_huge_pages : need);
    if (extent)
        return extent;
    extent = first_fit(space, need, is_free);
    return extent ? space_take_at(extent, align_up(extent->base, need.alignment), need.size) : NULL;
}

struct extent *space_take(struct space *space, uint64_t size, uint64_t alignment,
                          struct range *warm)
{
    struct need need = {size, alignment, ceiling_of(space->sure_budget, size, alignment)};
    struct extent *extent = take(space, need, warm);
    if (extent || first_fit(space, need, is_free_soon))
        return extent;
    /* More is asked of the space than it is sure to hold, and any place is better than none. */
    need.ceiling = UINT64_MAX;
    return take(space, need, warm);
}

struct extent *space_take_top(struct extent *extent, uint64_t size)
{
    return carve(extent, end_of(extent) - size, size);
}

/* The free neighbour that is larger than the extent and its other one, if any. */
static struct extent *largest_beside(const struct extent *extent, enum extent_state state)
{
    struct extent *above = extent->above, *below = extent->below;
    uint64_t up = above && above->state == state ? above->size : 0;
    uint64_t down = below && below->state == state ? below->size : 0;
    return up > extent->size && up >= down ? above : down > extent->size ? below : NULL;
}

void space_give_back(struct extent *extent, enum extent_state state, uint64_t now)
{
    /* It is as old as its largest part, or one busy page would keep all its neighbours warm. */
    struct warmth *warmth = extent->space->warmth;
    struct extent *largest = state == EXTENT_WARM ? largest_beside(extent, state) : NULL;
    struct extent *newer = largest ? largest->newer : NULL;
    if (newer && (newer == extent->above || newer == extent->below))
        newer = newer->newer;
    uint64_t since = largest ? largest->warm_since : now;
    if (extent->above && extent->above->state == state) {
        unfile(extent->above);
        absorb_above(extent);
    }
    if (extent->below && extent->below->state == state) {
        extent = extent->below;
        unfile(extent);
        absorb_above(extent);
    }
    extent->warm_since = since;
    file_as(extent, state);
    if (newer) {
        DL_DELETE2(warmth->oldest, extent, older, newer);
        DL_PREPEND_ELEM2(warmth->oldest, newer, extent, older, newer);
    }
}
