/* A hold on a region. */
#pragma once

#include "client/lib/connection/connection.h"
#include "client/lib/plans/plan.h"

struct memplan_region {
    atomic_size_t references; /* the user's, each buffer's and each participant's */
    atomic_size_t locks, participants;
    atomic_bool published, copies_on_write, ends_promptly;
    memplan_connection *connection;
    memplan_plan *plan;
    uint64_t hold;       /* the protocol's `region`, or MP_NONE until the daemon has granted it */
    uint64_t identity;   /* or MP_NONE */
    uint64_t base, size; /* a graph's counts are at base + size */
    uint64_t length;     /* with the counts */
    char *data;
    /*
     * A draft or a published region has a mapping to itself. So its protection, and whether a child
     * inherits it, never concern another handle or the next user of those bytes.
     */
    struct mp_mapping own;
    int tether; /* or -1; once set, a child inherits both. */
};

/* One with no hold yet. It is made before the call, so that lack of memory cannot lose a hold. */
memplan_region *mp_region_new(memplan_connection *connection, struct mp_error *error);
/* Takes the hold that a reply grants. */
bool mp_region_read_grant(memplan_region *region, const struct mp_call *call,
                          struct mp_error *error);
/* With the grant and the plan in place, makes the bytes accessible. */
bool mp_region_map(memplan_region *region, bool draft, struct mp_error *error);
/* With forks held off. Closes the one that was there. */
void mp_region_set_tether(memplan_region *region, int tether);
/*
 * Leaves a published region to its tether, so that its release will not need the daemon. A hold
 * that the daemon is not told of ends with the connection. False if it was not told.
 */
bool mp_region_rest_on_tether(memplan_region *region, bool tell_daemon);
memplan_region *mp_region_ref(memplan_region *region);
/* As memplan_release, but never refused. The last reference ends the hold. */
bool mp_region_unref(memplan_region *region, memplan_error **error);

/* Counted. While the count is above 0, memplan_release fails with MEMPLAN_BUSY. */
void mp_region_lock(memplan_region *region);
void mp_region_unlock(memplan_region *region);
bool mp_region_is_read_only(const memplan_region *region);
