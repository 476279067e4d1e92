/* Which of an arena's addresses are free, and which of those still have their pages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum extent_state {
    EXTENT_COLD,
    EXTENT_WARM,
    EXTENT_TAKEN
};

struct extent {
    struct space *space;
    uint64_t base, size;
    enum extent_state state;
    uint64_t warm_since;
    struct extent *below, *above; /* its neighbours */
    struct extent *prev, *next;   /* in its bin, while free */
    struct extent *older, *newer; /* among the warm ones of all spaces */
    bool is_returning;            /* taken only until its pages have gone back */
};

/* The warm extents of all spaces. */
struct warmth {
    struct extent *oldest;
    uint64_t bytes;
};

enum {
    SPACE_BINS = 64
};

struct space {
    struct warmth *warmth;
    uint64_t sure_budget; /* so much always finds room; see ceiling.h */
    uint64_t warm_bytes;
    struct extent *lowest;
    struct extent
        *bins[EXTENT_TAKEN][SPACE_BINS]; /* by state, and by the highest bit of the size */
};

struct range {
    uint64_t from, to;
};

static inline bool range_covers(struct range range, uint64_t from, uint64_t to)
{
    return range.from <= from && to <= range.to;
}

void space_init(struct space *space, uint64_t size, struct warmth *warmth);
void space_clear(struct space *space);

/*
 * Takes as many warm pages as it easily can, and sets `warm` to a part that is sure to have them.
 * NULL if there is no room, or if the right place is still returning. The alignment is a power of
 * two, and at least a page.
 */
struct extent *space_take(struct space *space, uint64_t size, uint64_t alignment,
                          struct range *warm);
/* Takes a range that is free, looking for it from any extent. */
struct extent *space_take_at(struct extent *extent, uint64_t base, uint64_t size);
/* Takes the top of a free extent. */
struct extent *space_take_top(struct extent *extent, uint64_t size);
void space_give_back(struct extent *extent, enum extent_state state, uint64_t now);
