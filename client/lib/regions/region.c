#include "client/lib/regions/region.h"

#include "client/lib/base/errors.h"
#include "client/lib/connection/release.h"
#include "proto/counts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

memplan_region *mp_region_new(memplan_connection *connection, struct mp_error *error)
{
    if (!mp_given(connection, "connection", error) ||
        !mp_arena_open(&connection->arena, &connection->channel, error))
        return NULL;
    memplan_region *region = malloc(sizeof *region);
    if (region)
        *region = (memplan_region){.references = 1,
                                   .connection = mp_connection_ref(connection),
                                   .hold = MP_NONE,
                                   .identity = MP_NONE,
                                   .tether = -1};
    else
        mp_fail_allocation(error);
    return region;
}

bool mp_region_read_grant(memplan_region *region, const struct mp_call *call,
                          struct mp_error *error)
{
    bool published = false;
    const struct mp_field fields[] = {
        {"region", MP_NUMBER, &region->hold, MP_REQUIRED},
        {"identity", MP_NUMBER, &region->identity},
        {"base", MP_NUMBER, &region->base, MP_REQUIRED},
        {"size", MP_NUMBER, &region->size, MP_REQUIRED},
        {"published", MP_FLAG, &published},
        {0},
    };
    if (!mp_call_read(call, fields, error))
        return false;
    region->length = region->size;
    region->published = published;
    return true;
}

/* A graph's counts follow its buffers, and are no part of the size that the caller is told. */
static bool set_counts_apart(memplan_region *region, struct mp_error *error)
{
    const memplan_plan *plan = region->plan;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    region->size = (plan->peak + page - 1) / page * page;
    region->length = region->size + mp_counts_size(plan->graph.op_count, plan->problem.count);
    return (region->base % page == 0 &&
            region->length <= region->connection->arena.size - region->base) ||
           mp_fail_reply(error, "the region's counts are not in pages of the arena");
}

/* A plan's buffers lie within its peak, so after this every pointer is inside the mapping. */
static bool check_bounds(memplan_region *region, struct mp_error *error)
{
    if (region->base + region->size > region->connection->arena.size)
        return mp_fail_reply(error, "the region lies outside the arena");
    if (region->plan->peak > region->size)
        return mp_fail_reply(error, "the region is smaller than its plan");
    return !region->plan->graph.present || set_counts_apart(region, error);
}

bool mp_region_map(memplan_region *region, bool draft, struct mp_error *error)
{
    if (!check_bounds(region, error))
        return false;
    struct mp_arena *arena = &region->connection->arena;
    int memfd = mp_fd(&arena->memfd), cause;
    if (draft || region->published) {
        cause = mp_mapping_open(&region->own, NULL, memfd, region->base, region->length,
                                region->published ? PROT_READ : PROT_READ | PROT_WRITE);
        region->data = region->own.bytes;
    } else {
        cause = mp_window_open(&arena->windows, memfd, region->base, region->length, &region->data);
    }
    return cause == 0 || mp_fail_mapping(error, "the region", region->length, cause);
}

static bool is_in_child(const memplan_region *region)
{
    return mp_channel_is_inherited(&region->connection->channel);
}

void mp_region_set_tether(memplan_region *region, int tether)
{
    if (region->tether >= 0)
        close(region->tether);
    region->tether = tether;
}

/* The mapping goes before the tether, after which the bytes may be someone else's. */
static void unmap_own(memplan_region *region, struct mp_guard *guard)
{
    mp_hold_off_forks();
    bool blanked = mp_mapping_blank(&region->own);
    mp_region_set_tether(region, -1);
    mp_allow_forks();
    if (guard && blanked)
        mp_guard_retire(guard, &region->own);
    else
        mp_mapping_close(&region->own);
}

static void unmap(memplan_region *region)
{
    struct mp_arena *arena = &region->connection->arena;
    if (region->own.range)
        unmap_own(region, arena->guard);
    else if (region->data)
        mp_window_close(&arena->windows, region->base, region->length, arena->guard);
}

bool mp_region_rest_on_tether(memplan_region *region, bool tell_daemon)
{
    struct mp_error ignored;
    bool released = tell_daemon && mp_release(region->connection, region->hold, &ignored);
    region->hold = MP_NONE;
    return released;
}

/* In a child, the hold is the parent's, and only a tethered region has anything to drop. */
static bool end_hold(memplan_region *region, struct mp_error *error)
{
    if (!is_in_child(region)) {
        unmap(region);
    } else if (region->tether >= 0) {
        unmap_own(region, NULL);
        return true;
    }
    if (region->hold == MP_NONE)
        return true;
    return region->ends_promptly ? mp_release_promptly(region->connection, region->hold, error)
                                 : mp_release(region->connection, region->hold, error);
}

memplan_region *mp_region_ref(memplan_region *region)
{
    atomic_fetch_add(&region->references, 1);
    return region;
}

void mp_region_lock(memplan_region *region)
{
    atomic_fetch_add(&region->locks, 1);
}

void mp_region_unlock(memplan_region *region)
{
    atomic_fetch_sub(&region->locks, 1);
}

bool mp_region_is_read_only(const memplan_region *region)
{
    return region->published && !region->copies_on_write;
}

bool memplan_release(memplan_region *region, memplan_error **error)
{
    size_t locks = region ? atomic_load(&region->locks) : 0;
    if (locks == 0)
        return mp_region_unref(region, error);
    mp_refuse(error, MP_BUSY, "the region's buffers are locked (%zu times); unlock them first",
              locks);
    return false;
}

bool memplan_release_promptly(memplan_region *region, memplan_error **error)
{
    if (region && region->locks == 0)
        region->ends_promptly = true;
    return memplan_release(region, error);
}

bool mp_region_unref(memplan_region *region, memplan_error **error)
{
    if (!region || atomic_fetch_sub(&region->references, 1) > 1)
        return true;
    struct mp_error failure;
    bool released = mp_outcome(end_hold(region, &failure), &failure, error);
    memplan_plan_free(region->plan);
    mp_connection_unref(region->connection);
    free(region);
    return released;
}

static bool send_remove(memplan_connection *connection, const char *name, uint64_t identity,
                        struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    /* Only an opened connection can have a repeat recognised. */
    if (!mp_arena_open(&connection->arena, &connection->channel, error))
        return false;
    mp_begin_sequenced(connection, &call, "remove");
    mp_put_text(mp_param(&call, "name"), name);
    if (identity != MP_NONE)
        mp_put_number(mp_param(&call, "identity"), identity);
    return mp_perform(connection, &call, error);
}

bool memplan_remove_if(memplan_connection *connection, const char *name, uint64_t identity,
                       memplan_error **error)
{
    struct mp_error failure;
    bool removed = mp_given(connection, "connection", &failure) &&
                   mp_given(name, "name", &failure) &&
                   send_remove(connection, name, identity, &failure);
    return mp_outcome(removed, &failure, error);
}

bool memplan_remove(memplan_connection *connection, const char *name, memplan_error **error)
{
    return memplan_remove_if(connection, name, MP_NONE, error);
}

uint64_t memplan_region_identity(const memplan_region *region)
{
    return region ? region->identity : MP_NONE;
}

const memplan_plan *memplan_region_plan(const memplan_region *region)
{
    return region ? region->plan : NULL;
}

void *memplan_region_data(const memplan_region *region)
{
    return region && (!is_in_child(region) || region->tether >= 0) ? region->data : NULL;
}

bool memplan_region_is_published(const memplan_region *region)
{
    return region && region->published;
}

uint64_t memplan_region_size(const memplan_region *region)
{
    return region ? region->size : 0;
}

void *memplan_region_at(const memplan_region *region, size_t index)
{
    char *data = memplan_region_data(region);
    uint64_t offset = memplan_plan_offset(memplan_region_plan(region), index);
    return data && offset != MEMPLAN_NONE ? data + offset : NULL;
}

void *memplan_region_find(const memplan_region *region, const char *id)
{
    return memplan_region_at(region, memplan_plan_find(memplan_region_plan(region), id));
}
