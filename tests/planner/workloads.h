/*
 * Seeded problems shaped like real ones, with optima that are known by construction: each is made
 * together with a plan that has no free byte at some step, so no plan is lower.
 */
#pragma once

#include "tests/planner/reference.h"

struct workload {
    struct mp_problem problem;
    uint64_t optimum;
};

/* An arena that is full at every step, cut into buffers of very different shapes. */
struct workload tiling_workload(uint64_t seed);
/* The same with an alignment for each buffer, and a few of them pinned. */
struct workload pinned_tiling_workload(uint64_t seed);
/* A forward pass that keeps its activations, a backward pass, and an optimizer. */
struct workload training_workload(uint64_t seed);
/* Token after token through the same layers, each with a cache that is copied as it grows. */
struct workload decoding_workload(uint64_t seed);
