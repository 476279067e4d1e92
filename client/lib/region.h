/* A hold on a region. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/plan.h"

struct memplan_region {
    atomic_size_t references; /* the user's and each participant's */
    memplan_connection *connection;
    memplan_plan *plan;
    uint64_t hold;       /* the protocol's `region`, or MP_NONE until the daemon has granted it */
    uint64_t base, size; /* a graph's counts are at base + size */
};

/* memplan_release drops a reference. */
memplan_region *mp_region_ref(memplan_region *region);
