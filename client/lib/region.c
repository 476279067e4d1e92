#include "client/lib/region.h"

#include "client/lib/errors.h"
#include "client/lib/options.h"
#include "client/lib/solve.h"
#include "proto/counts.h"

#include <stdlib.h>
#include <unistd.h>

/* Other clients can push a plan out of the daemon's cache between resending and reserving it. */
enum {
    MAX_RESENDS = 8
};

/* Made before the request, so that lack of memory cannot lose a hold. */
static memplan_region *new_region(memplan_connection *connection, struct mp_error *error)
{
    if (!mp_given(connection, "connection", error) ||
        !mp_arena_open(&connection->arena, &connection->channel, error))
        return NULL;
    memplan_region *region = malloc(sizeof *region);
    if (region)
        *region = (memplan_region){
            .references = 1, .connection = mp_connection_ref(connection), .hold = MP_NONE};
    else
        mp_fail_allocation(error);
    return region;
}

/* For the methods that must take effect once, however often they are sent. */
static void begin_sequenced(memplan_connection *connection, struct mp_call *call,
                            const char *method)
{
    mp_begin(connection, call, method);
    mp_put_number(mp_param(call, "seq"), call->id);
}

static bool take_hold(memplan_region *region, struct mp_call *call, struct mp_error *error)
{
    const struct mp_field fields[] = {
        {"region", MP_NUMBER, &region->hold, MP_REQUIRED},
        {"base", MP_NUMBER, &region->base, MP_REQUIRED},
        {"size", MP_NUMBER, &region->size, MP_REQUIRED},
        {0},
    };
    return mp_perform(region->connection, call, error) && mp_call_read(call, fields, error);
}

/* A graph's counts follow its buffers, and are no part of the size that the caller is told. */
static bool set_counts_apart(memplan_region *region, struct mp_error *error)
{
    const memplan_plan *plan = region->plan;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    region->size = (plan->peak + page - 1) / page * page;
    uint64_t length = region->size + mp_counts_size(plan->graph.op_count, plan->problem.count);
    return (region->base % page == 0 && length <= region->connection->arena.size - region->base) ||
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

static bool send_reserve(memplan_region *region, const char *plan_id, const char *name,
                         const memplan_options *options, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    begin_sequenced(region->connection, &call, "reserve");
    mp_put_text(mp_param(&call, "plan"), plan_id);
    if (name)
        mp_put_text(mp_param(&call, "name"), name);
    mp_put_reserve_options(&call, options);
    return take_hold(region, &call, error);
}

static bool reserve(memplan_region *region, const memplan_plan *plan, const char *name,
                    const memplan_options *options, struct mp_error *error)
{
    region->plan = mp_plan_ref(plan);
    char resent_id[MP_KEY_SIZE];
    const char *id = plan->id;
    for (int resends = 0; !send_reserve(region, id, name, options, error); resends++) {
        if (error->code != MP_NOT_FOUND || resends == MAX_RESENDS ||
            !mp_resend_plan(region->connection, plan, resent_id, error))
            return false;
        id = resent_id;
    }
    return check_bounds(region, error);
}

memplan_region *memplan_reserve(memplan_connection *connection, const memplan_plan *plan,
                                const char *name, const memplan_options *options,
                                memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(plan, "plan", &failure))
        return mp_report(error, &failure);
    memplan_region *region = new_region(connection, &failure);
    if (region && reserve(region, plan, name, options, &failure))
        return region;
    memplan_release(region, NULL);
    return mp_report(error, &failure);
}

static bool attach(memplan_region *region, const char *name, const memplan_options *options,
                   struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    begin_sequenced(region->connection, &call, "attach");
    mp_put_attach_options(&call, options);
    mp_put_text(mp_param(&call, "name"), name);
    if (!take_hold(region, &call, error))
        return false;
    region->plan = mp_plan_from_full_reply(&call, error);
    return region->plan && check_bounds(region, error);
}

memplan_region *memplan_attach(memplan_connection *connection, const char *name,
                               const memplan_options *options, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(name, "name", &failure))
        return mp_report(error, &failure);
    memplan_region *region = new_region(connection, &failure);
    if (region && attach(region, name, options, &failure))
        return region;
    memplan_release(region, NULL);
    return mp_report(error, &failure);
}

static bool send_release(const memplan_region *region, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    begin_sequenced(region->connection, &call, "release");
    mp_put_number(mp_param(&call, "region"), region->hold);
    return mp_perform(region->connection, &call, error);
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
    return region->published;
}

bool memplan_release(memplan_region *region, memplan_error **error)
{
    size_t locks = region ? atomic_load(&region->locks) : 0;
    if (locks == 0)
        return mp_region_unref(region, error);
    struct mp_error failure;
    mp_error_set(&failure, MP_BUSY, MP_NO_INDEX,
                 "the region's buffers are locked (%zu times); unlock them first", locks);
    mp_report(error, &failure);
    return false;
}

bool mp_region_unref(memplan_region *region, memplan_error **error)
{
    if (!region || atomic_fetch_sub(&region->references, 1) > 1)
        return true;
    struct mp_error failure;
    bool released = region->hold == MP_NONE || send_release(region, &failure);
    if (!released)
        mp_report(error, &failure);
    memplan_plan_free(region->plan);
    mp_connection_unref(region->connection);
    free(region);
    return released;
}

static bool send_remove(memplan_connection *connection, const char *name, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(connection, &call, "remove");
    mp_put_text(mp_param(&call, "name"), name);
    return mp_perform(connection, &call, error);
}

bool memplan_remove(memplan_connection *connection, const char *name, memplan_error **error)
{
    struct mp_error failure;
    bool removed = mp_given(connection, "connection", &failure) &&
                   mp_given(name, "name", &failure) && send_remove(connection, name, &failure);
    if (!removed)
        mp_report(error, &failure);
    return removed;
}

const memplan_plan *memplan_region_plan(const memplan_region *region)
{
    return region ? region->plan : NULL;
}

void *memplan_region_data(const memplan_region *region)
{
    if (!region || region->connection->channel.descriptors.forked)
        return NULL;
    return region->connection->arena.bytes + region->base;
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
