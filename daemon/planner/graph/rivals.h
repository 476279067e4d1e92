/* Which placed bundles are in another's way under a concurrent order, while they move about. */
#pragma once

#include "daemon/planner/graph/bundles.h"

#define HOMELESS MP_NONE

enum {
    RANGES = 256 /* of addresses, all equally long */
};

struct range_set {
    uint64_t bits[RANGES / 64];
};

static inline void range_set_add(struct range_set *set, size_t range)
{
    set->bits[range / 64] |= (uint64_t)1 << range % 64;
}

/* Origins that a rival's bundle rules out. */
struct bar {
    uint64_t from, to;
    uint32_t bundle;
};

struct rivals {
    const struct timeline *timeline;
    const struct bundles *bundles;
    uint64_t *origins; /* per bundle, or HOMELESS; only rivals_move changes them */
    unsigned shift;    /* from an address to its range */
    struct bar *bars;  /* as last listed */
    size_t bar_count, bar_capacity;
    uint64_t *work; /* the caller's count */

    struct tenant *tenants; /* per buffer */
    size_t words;           /* in a set of bases */
    uint64_t *present;      /* per word and range: the bases that have bytes there */
    uint64_t *conflicts;    /* per slot: the bases that conflict with its owner */
    uint32_t *owners;       /* per slot: 1 + a base, or 0 */
    size_t slots;
    uint64_t *scratch;
};

/*
 * All bundles start homeless, and none may ever reach above `peak`. False when out of memory. Call
 * rivals_clear afterwards in any case.
 */
bool rivals_init(struct rivals *rivals, const struct timeline *timeline,
                 const struct bundles *bundles, uint64_t peak, uint64_t *work);
void rivals_clear(struct rivals *rivals);

void rivals_move(struct rivals *rivals, uint32_t bundle, uint64_t origin);

/*
 * Lists the bundle's bars: at least those on origins `within` those ranges, or for NULL all. False
 * when out of memory.
 */
bool rivals_list_bars(struct rivals *rivals, uint32_t bundle, const struct range_set *within);
