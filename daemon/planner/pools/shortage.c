#include "daemon/planner/pools/shortage.h"

#include <inttypes.h>
#include <stdio.h>

static struct step_name name_step(const struct choosing *choosing, uint64_t step)
{
    const struct step_namer *namer = choosing->choice->namer;
    if (namer)
        return namer->name(namer, step);
    struct step_name name;
    snprintf(name.text, sizeof name.text, "step %" PRIu64, step);
    return name;
}

static bool check_sizes(const struct choosing *choosing, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    const struct mp_pool *pools = choice->pools->items, *largest = pools;
    for (size_t pool = 1; pool < choice->pools->count; pool++)
        if (pools[pool].capacity >= largest->capacity)
            largest = &pools[pool];
    for (size_t part = 0; part < choice->parts->count; part++) {
        const struct mp_buffer *buffer = &choice->parts->buffers[part];
        uint8_t required = choice->items[item_of_part(choice, part)].required;
        const struct mp_pool *pool = required == MP_NO_POOL ? largest : &pools[required];
        uint64_t top = buffer->size > 0 ? resting_offset(buffer) + buffer->size : 0;
        if (top > pool->capacity)
            return mp_fail_at(error, MP_NO_FIT, part,
                              "buffer %s does not fit in %s %s: from %s it %s %" PRIu64
                              " bytes, %" PRIu64 " more than the capacity of %" PRIu64,
                              mp_quote_buffer(choice->parts, part).text,
                              required == MP_NO_POOL ? "the largest pool," : "pool",
                              mp_quote(pool->name).text, name_step(choosing, buffer->lower).text,
                              buffer->pin == MP_NONE ? "needs" : "is pinned so that it needs", top,
                              top - pool->capacity, pool->capacity);
    }
    return true;
}

static bool check_each_pool(struct choosing *choosing, uint64_t *loads, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    uint8_t *pools = choosing->trial.pools;
    for (size_t item = 0; item < choice->item_count; item++)
        pools[item] = has_choice(choosing, item) ? MP_NO_POOL : fastest_allowed(choosing, item);
    for (size_t k = 0; k < choice->pools->count; k++) {
        const struct mp_pool *pool = &choice->pools->items[k];
        size_t s = choosing_sum_loads(choosing, pools, (uint8_t)k, loads);
        if (loads[s] > pool->capacity)
            return mp_fail(error, MP_NO_FIT,
                           "the buffers that must lie in pool %s do not fit: %s needs %" PRIu64
                           " bytes, %" PRIu64 " more than the capacity of %" PRIu64,
                           mp_quote(pool->name).text,
                           name_step(choosing, choosing->whole.sections.step[s]).text, loads[s],
                           loads[s] - pool->capacity, pool->capacity);
    }
    return true;
}

static bool check_total(const struct choosing *choosing, struct mp_error *error)
{
    const struct mp_pools *pools = choosing->choice->pools;
    const struct sections *sections = &choosing->whole.sections;
    uint64_t total = 0;
    for (size_t pool = 0; pool < pools->count; pool++)
        total = smaller(total + smaller(pools->items[pool].capacity, MP_MAX_NUMBER), MP_MAX_NUMBER);
    size_t fullest = 0;
    for (size_t s = 1; s < sections->count; s++)
        if (sections->load[s] > sections->load[fullest])
            fullest = s;
    uint64_t load = sections->load[fullest];
    return load <= total ||
           mp_fail(error, MP_NO_FIT,
                   "the problem does not fit in the pools: %s needs %" PRIu64
                   " bytes and they hold %" PRIu64
                   " together, so the last, pool %s, is at least %" PRIu64 " bytes short",
                   name_step(choosing, sections->step[fullest]).text, load, total,
                   mp_quote(pools->items[pools->count - 1].name).text, load - total);
}

bool shortage_check(struct choosing *choosing, uint64_t *loads, struct mp_error *error)
{
    return check_sizes(choosing, error) && check_each_pool(choosing, loads, error) &&
           check_total(choosing, error);
}

void shortage_describe(const struct choosing *choosing, uint8_t pool, const struct packed *packed,
                       uint64_t *loads, struct mp_error *error)
{
    const struct sections *sections = &choosing->whole.sections;
    const struct mp_pool *short_pool = &choosing->choice->pools->items[pool];
    size_t s = choosing_sum_loads(choosing, choosing->trial.pools, pool, loads);
    mp_error_set(error, MP_UNDECIDED, MP_NO_INDEX,
                 "the nearest plan needs %" PRIu64 " bytes in pool %s, %" PRIu64
                 " more than the capacity of %" PRIu64 "; it is fullest at %s, with %" PRIu64
                 " bytes live",
                 packed->peak, mp_quote(short_pool->name).text,
                 surplus(packed->peak, short_pool->capacity), short_pool->capacity,
                 name_step(choosing, sections->count > 0 ? sections->step[s] : 0).text, loads[s]);
}

bool shortage_fail(const struct mp_error *description, bool is_proved, struct mp_error *error)
{
    return mp_fail(error, is_proved ? MP_NO_FIT : MP_UNDECIDED, "%s: %s",
                   is_proved ? "the problem does not fit in the pools, however they are chosen"
                             : "found no plan within the pools, though one may exist",
                   description->message);
}
