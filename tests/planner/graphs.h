/* Seeded random graphs, and plain, slow answers that use only what the graph was given. */
#pragma once

#include "daemon/planner/graph/graph_check.h"
#include "tests/planner/reference.h"

enum {
    MOST_OPS = 80,
    MOST_GRAPH_BUFFERS = 8 * MOST_OPS,
    START = MOST_OPS, /* these two count as ops */
    END,
    MOMENTS,
};

/* In a seed, it adds overlaps to the same graph. */
#define WITH_OVERLAPS (UINT64_C(1) << 63)

/* A checked graph of up to `most_ops` ops. One seed gives the same graph in every order. */
struct graph random_graph(uint64_t seed, enum mp_order order, size_t most_ops, uint64_t most_size);

/*
 * An unchecked copy in which op k is the original's op `listing[k]`, drawn at random. Buffers keep
 * their indexes, and under "streams" each stream keeps its order.
 */
struct graph relisted_graph(const struct graph *original, uint64_t seed, uint32_t *listing);

/* What is certain in every run of a graph. */
struct rules {
    const struct graph *graph;
    bool precedes[MOMENTS][MOMENTS];
    uint32_t base[MOST_GRAPH_BUFFERS];
    uint64_t base_offset[MOST_GRAPH_BUFFERS];
    uint8_t users[MOST_GRAPH_BUFFERS][MOMENTS], user_count[MOST_GRAPH_BUFFERS];
};

/* False if the sequence is not one that the graph allows. */
bool rules_init(struct rules *rules, const struct graph *graph, const uint32_t *sequence);

bool rules_allow(const struct rules *rules, const uint64_t *offsets);
uint64_t rules_peak(const struct rules *rules, const uint64_t *offsets);

/* Moves a base, and its views with it. */
void rules_move(const struct rules *rules, uint64_t *offsets, size_t base, uint64_t offset);

/* Whether any plan has a lower peak. It tries every sequence and offset, so keep the graph tiny. */
bool any_plan_is_below(const struct graph *graph, uint64_t peak);

/* As rules_allow, for small offsets in several pools. */
bool rules_allow_pools(const struct rules *rules, const uint8_t *pools, const uint64_t *offsets);
