/* Places items of which some pairs must not lie at certain distances from each other. */
#pragma once

#include "daemon/planner/shared/cutoff.h"

enum {
    SPACING_BUDGET = 120000000, /* about a second */
    SPACING_MOST_BANS = 1 << 20 /* each takes about 150 bytes during the search */
};

struct spacing_item {
    uint64_t size, alignment;
    uint64_t pin; /* or MP_NONE */
};

/*
 * Forbids low < offset of `second` - offset of `first` < high. For two items that share no byte,
 * `low` is minus the second's size and `high` the first's size. A pair may have several bans.
 */
struct spacing_ban {
    uint32_t first, second; /* different items */
    int64_t low, high;
};

struct spacing {
    const struct spacing_item *items;
    size_t item_count;
    const struct spacing_ban *bans; /* best in order of time */
    size_t ban_count;
    uint64_t capacity; /* stops at the first plan within it; MP_NONE to minimise the peak */
    uint64_t budget;   /* of counted work, or MP_NONE */
    struct cutoff cutoff;

    uint64_t *offsets; /* per item: a valid plan to start from, and afterwards the best one */
    uint64_t bound;    /* no plan is lower: what the caller knows, raised by what is proved */
    uint64_t peak;     /* is set to that of `offsets` */
};

/*
 * Lowers the plan until it meets the bound, the capacity is decided, or the budget or the time runs
 * out. Given enough work it is exact. False when out of memory.
 */
bool spacing_lower(struct spacing *spacing);
