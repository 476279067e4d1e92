/* What the chooser's stages share while they work on one problem, and the best plan so far. */
#pragma once

#include "daemon/planner/pools/choice.h"
#include "daemon/planner/shared/cutoff.h"
#include "daemon/planner/shared/planning.h"
#include "proto/numbers.h"

enum {
    LEAST_EFFORT = 10 /* the thrift of a packing that only has to be there soon */
};

/* A piece of a part, with its size padded to the alignment that all parts share. */
struct load {
    struct piece piece;
    int64_t bytes;
    uint32_t part;
};

struct placement {
    uint8_t *pools;    /* per item */
    uint64_t *offsets; /* per part */
    uint64_t peaks[MP_MAX_POOLS], bounds[MP_MAX_POOLS];
};

struct choosing {
    const struct pool_choice *choice;
    const struct planner_options *options;
    struct cutoff cutoff;
    struct planning whole; /* all parts as one problem, for its sections */

    struct load *loads; /* item i has [first_load[i], first_load[i + 1]) */
    uint32_t *first_load;
    uint16_t *allowed; /* per item: a bit for each pool that may take it */
    double *worth;     /* per item: its traffic, plus what it gains by relieving a later pool */

    struct placement trial, best;
    bool has_best;
    uint64_t spill_bound;
    const char *strategy;
};

/* What came of packing one pool. */
struct packed {
    uint64_t peak; /* MP_NONE if there are no offsets */
    uint64_t bound;
    struct mp_error refusal; /* MP_OK if the peak is within the capacity */
};

/* Call choosing_clear afterwards, even on failure. */
bool choosing_begin(struct choosing *choosing, const struct pool_choice *choice,
                    const struct planner_options *options, struct mp_error *error);
void choosing_clear(struct choosing *choosing);

/*
 * Packs the items that `pools` puts into `pool`, and fills in their parts' offsets. The work, or
 * the time that is left, is halved `thrift` times. To miss the capacity is no failure.
 */
bool choosing_pack(struct choosing *choosing, const uint8_t *pools, uint8_t pool, uint64_t capacity,
                   unsigned thrift, uint64_t *offsets, struct packed *packed,
                   struct mp_error *error);

/* Fills in the live bytes of one pool in each section, and one more. Returns the fullest. */
size_t choosing_sum_loads(const struct choosing *choosing, const uint8_t *pools, uint8_t pool,
                          uint64_t *loads);

/* For each k, the traffic outside the pools 0 to k; but for the last pool, its peak. */
void choosing_score(const struct choosing *choosing, const struct placement *placement,
                    uint64_t score[MP_MAX_POOLS]);
bool score_is_lower(const uint64_t *score, const uint64_t *other, size_t count);

/* Keeps a copy of `trial` unless the best plan is better. */
bool choosing_offer(struct choosing *choosing, struct mp_error *error);

/* Describes the best plan, with its own offsets on loan. The caller frees the plan's pools. */
bool choosing_describe(const struct choosing *choosing, struct plan *plan, struct mp_error *error);

static inline size_t item_of_part(const struct pool_choice *choice, size_t part)
{
    return choice->item_of ? choice->item_of[part] : part;
}

static inline const struct load *loads_begin(const struct choosing *choosing, size_t item)
{
    return choosing->loads + choosing->first_load[item];
}

static inline const struct load *loads_end(const struct choosing *choosing, size_t item)
{
    return choosing->loads + choosing->first_load[item + 1];
}

/* From an item's first section to its last. It must have loads. */
static inline struct piece span_of_item(const struct choosing *choosing, size_t item)
{
    struct piece span = {UINT32_MAX, 0};
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++) {
        span.first = (uint32_t)smaller(span.first, l->piece.first);
        span.end = (uint32_t)larger(span.end, l->piece.end);
    }
    return span;
}

static inline bool is_allowed(const struct choosing *choosing, size_t item, size_t pool)
{
    return choosing->allowed[item] >> pool & 1;
}

static inline bool has_choice(const struct choosing *choosing, size_t item)
{
    return (choosing->allowed[item] & (choosing->allowed[item] - 1)) != 0;
}

static inline uint8_t fastest_allowed(const struct choosing *choosing, size_t item)
{
    return (uint8_t)__builtin_ctz(choosing->allowed[item]);
}

/* What the loads of a pool with a limit may add up to: the top one can do without its padding. */
static inline uint64_t padded_capacity(const struct choosing *choosing, size_t pool)
{
    uint64_t capacity = choosing->choice->pools->items[pool].capacity;
    return smaller(align_up(capacity, choosing->whole.sections.common_alignment), MP_MAX_NUMBER);
}
