/* Checks a placement in several pools. It shares no logic with what chooses and packs them. */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/shared/pooling.h"
#include "proto/problem.h"

struct pool_totals {
    uint64_t peaks[MP_MAX_POOLS], traffic[MP_MAX_POOLS];
    uint64_t peak;  /* the sum of the peaks */
    uint64_t spill; /* the traffic outside the first pool */
};

/*
 * `pools` and `offsets`, one of each per buffer, may be anything at all. Fails as verify_placement
 * does within each pool, and with MP_MISPLACED on a buffer that is in no pool, is not in the one
 * that it requires, or ends past its pool's capacity. Totals past MP_MAX_NUMBER are MP_INVALID.
 */
bool verify_pools(const struct mp_problem *problem, const struct pooling *pooling,
                  const uint8_t *pools, const uint64_t *offsets, struct pool_totals *totals,
                  struct mp_error *error);

/*
 * The same, with the rules of verify_graph. A view is in its base's pool, and has traffic of its
 * own only if it is given accesses. An external tensor is in MP_NO_POOL, whatever it requires.
 */
bool verify_graph_pools(const struct graph *graph, const uint32_t *sequence,
                        const struct pooling *pooling, const uint8_t *pools,
                        const uint64_t *offsets, struct pool_totals *totals,
                        struct mp_error *error);
