/* The most memory that making a plan is expected to take. `make bench-planning` checks it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a request's params hold, counted without unpacking them. */
struct plan_shape {
    uint64_t bytes, values;
    uint64_t buffers, gaps, ops;
    uint64_t derived_id_bytes; /* a workspace's id repeats its op's */
    bool is_graph, is_concurrent, has_pools;
    bool may_search, is_timed;
};

uint64_t plan_cost(const struct plan_shape *shape, unsigned threads);
