/* How a plan shares its buffers out among pools. */
#pragma once

#include "client/lib/transport/call.h"
#include "memplan.h"
#include "proto/pools.h"

/* One block, to be freed. */
struct mp_plan_pools {
    struct mp_pools pools;
    uint64_t peaks[MP_MAX_POOLS], traffic[MP_MAX_POOLS];
    uint64_t spill, spill_bound;
    struct mp_place {
        uint64_t accesses; /* MP_NONE except in a graph */
        uint8_t pool;      /* or MP_NO_POOL */
    } places[];            /* per buffer */
};

/* For a plan that has its offsets. Leaves its `pooled` NULL if the reply has no pools. */
bool mp_plan_read_pools(memplan_plan *plan, const struct mp_call *call, struct mp_error *error);
