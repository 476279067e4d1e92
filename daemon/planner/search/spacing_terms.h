/* A problem of forbidden distances between items, and its best plan so far. */
#pragma once

#include "daemon/planner/shared/cutoff.h"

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
