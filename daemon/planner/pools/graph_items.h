/*
 * A graph in the chooser's terms. Its parts are the bases that get an offset, and a chain ties its
 * parts into one item. An in-place pair ties nothing: it is used if both land in the same pool.
 */
#pragma once

#include "daemon/planner/graph/timeline.h"
#include "daemon/planner/pools/choice.h"
#include "daemon/planner/shared/pooling.h"

struct graph_items {
    const struct graph *graph;
    const struct mp_pools *pools;
    size_t part_count, count;
    uint32_t *base_of, *item_of; /* per part */
    uint32_t *part_of;           /* per buffer: its base's, or GRAPH_NONE for the external */
    uint64_t *traffic;           /* per part, with that of its views */
    struct pool_item *all;
};

/* Fails with MP_INVALID on impossible ties or too much traffic. Call graph_items_clear in any case.
 */
bool graph_items_build(struct graph_items *items, const struct timeline *timeline,
                       const struct pooling *pooling, struct mp_error *error);
void graph_items_clear(struct graph_items *items);

/* From a pool and an offset per part to one of each per buffer. */
void graph_items_expand(const struct graph_items *items, const struct plan *plan, uint8_t *pools,
                        uint64_t *offsets);

static inline uint64_t size_of_part(const struct graph_items *items, size_t part)
{
    return items->graph->buffers[items->base_of[part]].size;
}

static inline uint8_t required_of_part(const struct graph_items *items, size_t part)
{
    return items->all[items->item_of[part]].required;
}

/* A use of a view counts as one of its base, so a view has no accesses unless it is given some. */
static inline uint64_t accesses_of_tensor(const struct graph *graph, const uint64_t *given,
                                          size_t tensor)
{
    return given[tensor] == MP_NONE ? mp_list_at(&graph->users, tensor).count : given[tensor];
}
