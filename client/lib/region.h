/* A hold on a region. */
#pragma once

#include "client/lib/connection.h"
#include "client/lib/plan.h"

struct memplan_region {
    atomic_size_t references; /* the user's and each participant's */
    atomic_size_t locks;
    atomic_bool published;
    memplan_connection *connection;
    memplan_plan *plan;
    uint64_t hold;       /* the protocol's `region`, or MP_NONE until the daemon has granted it */
    uint64_t base, size; /* a graph's counts are at base + size */
};

memplan_region *mp_region_ref(memplan_region *region);
/* As memplan_release, but never refused. The last reference ends the hold. */
bool mp_region_unref(memplan_region *region, memplan_error **error);

/* Counted. While the count is above 0, memplan_release fails with MEMPLAN_BUSY. */
void mp_region_lock(memplan_region *region);
void mp_region_unlock(memplan_region *region);
bool mp_region_is_read_only(const memplan_region *region);
