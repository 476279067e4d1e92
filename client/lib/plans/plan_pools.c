#include "client/lib/plans/plan_pools.h"

#include "client/lib/plans/plan.h"

#include <stdlib.h>

_Static_assert(MEMPLAN_MAX_POOLS == MP_MAX_POOLS, "memplan.h repeats the protocol's limit");

static bool read_pool(struct mp_plan_pools *pooled, const msgpack_object *map)
{
    struct mp_error ignored;
    msgpack_object_str name;
    uint64_t capacity = MP_NONE, peak, traffic;
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &name, MP_REQUIRED},
        {"capacity", MP_NUMBER, &capacity},
        {"peak", MP_NUMBER, &peak, MP_REQUIRED},
        {"traffic", MP_NUMBER, &traffic, MP_REQUIRED},
        {0},
    };
    size_t index = pooled->pools.count;
    if (!mp_read_result(map, "a pool", fields, &ignored) ||
        !mp_pools_add(&pooled->pools, name.ptr, name.size, capacity, &ignored))
        return false;
    pooled->peaks[index] = peak;
    pooled->traffic[index] = traffic;
    return true;
}

static bool read_place(memplan_plan *plan, size_t index, const msgpack_object *item)
{
    struct mp_plan_pools *pooled = plan->pooled;
    uint64_t offset = plan->offsets[index], size = plan->problem.buffers[index].size;
    uint64_t pool = MP_NO_POOL;
    if (offset != MP_NONE &&
        (!mp_read_value(item, MP_NUMBER, &pool) || pool >= pooled->pools.count ||
         (size > 0 && offset + size > pooled->peaks[pool])))
        return false;
    pooled->places[index] = (struct mp_place){MP_NONE, (uint8_t)pool};
    return true;
}

bool mp_plan_read_pools(memplan_plan *plan, const struct mp_call *call, struct mp_error *error)
{
    const msgpack_object_array *pools = NULL, *accesses = NULL, *places;
    if (!mp_call_read(call, (const struct mp_field[]){{"pools", MP_ARRAY, &pools}, {0}}, error))
        return false;
    if (!pools)
        return true;
    plan->pooled = calloc(1, sizeof *plan->pooled + plan->problem.count * sizeof(struct mp_place));
    if (!plan->pooled)
        return mp_fail_allocation(error);
    const struct mp_field fields[] = {
        {"placed_in", MP_ARRAY, &places, MP_REQUIRED},
        {"accesses", MP_ARRAY, &accesses},
        {"spill", MP_NUMBER, &plan->pooled->spill, MP_REQUIRED},
        {"spill_bound", MP_NUMBER, &plan->pooled->spill_bound, MP_REQUIRED},
        {0},
    };
    if (!mp_call_read(call, fields, error))
        return false;
    bool read =
        places->size == plan->problem.count && (!accesses || accesses->size == places->size);
    for (size_t i = 0; read && i < pools->size; i++)
        read = read_pool(plan->pooled, &pools->ptr[i]);
    for (size_t i = 0; read && i < places->size; i++)
        read = read_place(plan, i, &places->ptr[i]);
    for (size_t i = 0; read && accesses && i < accesses->size; i++)
        read = mp_read_value(&accesses->ptr[i], MP_NUMBER, &plan->pooled->places[i].accesses);
    return read || mp_fail_reply(error, "its pools are malformed, or do not hold its buffers");
}

size_t memplan_plan_pool_count(const memplan_plan *plan)
{
    return plan && plan->pooled ? plan->pooled->pools.count : 0;
}

const char *memplan_plan_pool_name(const memplan_plan *plan, size_t pool)
{
    return pool < memplan_plan_pool_count(plan) ? plan->pooled->pools.items[pool].name : NULL;
}

uint64_t memplan_plan_pool_capacity(const memplan_plan *plan, size_t pool)
{
    return pool < memplan_plan_pool_count(plan) ? plan->pooled->pools.items[pool].capacity
                                                : MEMPLAN_NONE;
}

uint64_t memplan_plan_pool_peak(const memplan_plan *plan, size_t pool)
{
    return pool < memplan_plan_pool_count(plan) ? plan->pooled->peaks[pool] : MEMPLAN_NONE;
}

uint64_t memplan_plan_pool_traffic(const memplan_plan *plan, size_t pool)
{
    return pool < memplan_plan_pool_count(plan) ? plan->pooled->traffic[pool] : MEMPLAN_NONE;
}

size_t memplan_plan_pool_of(const memplan_plan *plan, size_t index)
{
    if (!plan || !plan->pooled || index >= plan->problem.count)
        return MEMPLAN_NO_INDEX;
    uint8_t pool = plan->pooled->places[index].pool;
    return pool == MP_NO_POOL ? MEMPLAN_NO_INDEX : pool;
}

uint64_t memplan_plan_accesses(const memplan_plan *plan, size_t index)
{
    return plan && plan->pooled && index < plan->problem.count
               ? plan->pooled->places[index].accesses
               : MEMPLAN_NONE;
}

uint64_t memplan_plan_spill(const memplan_plan *plan)
{
    return plan && plan->pooled ? plan->pooled->spill : MEMPLAN_NONE;
}

uint64_t memplan_plan_spill_bound(const memplan_plan *plan)
{
    return plan && plan->pooled ? plan->pooled->spill_bound : MEMPLAN_NONE;
}
