/* Packs one pool's share of a graph. To that pool, the tensors of the others are external. */
#pragma once

#include "daemon/planner/pools/graph_items.h"

/* It borrows all but the buffers and chains from the whole, and must not be moved. */
struct graph_share {
    struct graph graph;
    struct timeline timeline;
};

/* The parts make up whole items. Call graph_share_clear afterwards, even on failure. */
bool graph_share_build(struct graph_share *share, const struct graph_items *items,
                       const struct timeline *timeline, const uint32_t *parts, size_t count,
                       struct mp_error *error);
void graph_share_clear(struct graph_share *share);

struct graph_packer {
    struct pool_packer packer;
    const struct graph_items *items;
    const struct timeline *timeline;
};

struct graph_packer graph_packer_for(const struct graph_items *items,
                                     const struct timeline *timeline);
