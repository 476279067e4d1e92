/*
 * The least and the greatest offset that each item can still have, and why. A ban is kept on one of
 * its two *sides*: 2 * ban puts the second item above the forbidden range, 2 * ban + 1 below it.
 */
#pragma once

#include "daemon/planner/search/spacing_terms.h"
#include "proto/lists.h"

#define NO_SIDE UINT32_MAX

enum side_state {
    SIDE_OPEN,
    SIDE_REJECTED,
    SIDE_TAKEN,
    SIDE_APPLIED, /* taken, and the limits reflect it */
};

/* Limit 2 * item is its least offset, and 2 * item + 1 minus its greatest, so both only rise. */
struct leeway {
    const struct spacing *spacing;
    uint64_t unit; /* divides the lowest peak */

    uint8_t *states; /* per side */
    uint32_t *taken; /* sides, in order */
    size_t taken_count, applied_count;
    struct grounds *grounds; /* per ban: why the limits forced its side */

    struct push *pushes;  /* per side */
    struct mp_lists arcs; /* per limit: the sides that pass its rises on */
    int64_t *limits;
    uint32_t *latest;   /* per limit: its last rise */
    struct rise *rises; /* the first ones are the limits as they began */
    size_t rise_count, rise_capacity;

    struct mp_lists blamed; /* its items: taken sides, maybe repeated, as last explained */
    uint64_t work;
    bool overflowed; /* `rises` could not grow, so a dead end proves nothing */
};

/* All bans that matter lie within `peak`. Call leeway_clear afterwards, even on failure. */
bool leeway_init(struct leeway *leeway, const struct spacing *spacing, uint64_t peak);
void leeway_clear(struct leeway *leeway);

/* Starts over, and takes the sides that the target forces. False if an item does not fit. */
bool leeway_reset(struct leeway *leeway, uint64_t target);
void leeway_take(struct leeway *leeway, uint32_t side);
/* Applies the next taken side, and takes what that forces. False at a dead end, with `blamed`. */
bool leeway_apply(struct leeway *leeway);
/* Goes back to a time when all taken sides were applied. */
void leeway_undo(struct leeway *leeway, size_t taken_count, size_t rise_count);
/* Fills `blamed` for a side that the limits forced. */
void leeway_explain(struct leeway *leeway, uint32_t side);

static inline uint64_t leeway_least(const struct leeway *leeway, size_t item)
{
    return (uint64_t)leeway->limits[2 * item];
}
