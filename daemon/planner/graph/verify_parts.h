/* What the two halves of the graph verifier share. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* The placement under test. */
struct placement {
    const struct graph *graph;
    const uint8_t *pools; /* NULL is all in one */
    const uint64_t *offsets;
    uint32_t *steps; /* per op: its place in the sequence, from 1 */
    struct mp_error *error;
};

static inline bool is_tenant(const struct graph *graph, size_t buffer)
{
    return graph_owns_bytes(graph, buffer) && graph->buffers[buffer].size > 0;
}

static inline uint8_t pool_of(const struct placement *placement, size_t buffer)
{
    return placement->pools ? placement->pools[buffer] : 0;
}

static inline uint64_t end_of(const struct placement *placement, size_t buffer)
{
    return placement->offsets[buffer] + placement->graph->buffers[buffer].size;
}

static inline bool check_follows(const struct placement *placement, uint32_t earlier, uint32_t op)
{
    return placement->steps[earlier] < placement->steps[op] ||
           mp_fail(placement->error, MP_MISPLACED, "op %s must come after op %s in the sequence",
                   graph_quote_op(placement->graph, op).text,
                   graph_quote_op(placement->graph, earlier).text);
}

/* Whether bases share bytes only where that is safe. The steps and offsets have been checked. */
bool verify_sharing(const struct placement *placement);
