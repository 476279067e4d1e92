#include "daemon/planner/verify_pools.h"

#include "daemon/planner/graph/verify_graph.h"
#include "daemon/planner/verify.h"
#include "proto/array.h"

#include <inttypes.h>

/* The placement under test. */
struct spread {
    const struct mp_names *ids;
    const struct pooling *pooling;
    const uint8_t *pools;
    const uint64_t *offsets;
    struct pool_totals *totals;
    struct mp_error *error;
};

static struct mp_quoted quote(const struct spread *spread, size_t buffer)
{
    return mp_quote(mp_name(spread->ids, buffer));
}

static bool check_pool(const struct spread *spread, size_t buffer)
{
    const struct mp_pools *known = spread->pooling->pools;
    uint8_t pool = spread->pools[buffer], required = spread->pooling->required[buffer];
    if (pool >= known->count)
        return mp_fail_at(spread->error, MP_MISPLACED, buffer, "buffer %s is in none of the pools",
                          quote(spread, buffer).text);
    if (required != MP_NO_POOL && required != pool)
        return mp_fail_at(spread->error, MP_MISPLACED, buffer,
                          "buffer %s must lie in pool \"%s\", but is placed in \"%s\"",
                          quote(spread, buffer).text, known->items[required].name,
                          known->items[pool].name);
    return true;
}

static bool add_within_limit(uint64_t *sum, uint64_t amount)
{
    return !__builtin_add_overflow(*sum, amount, sum) && *sum <= MP_MAX_NUMBER;
}

/* Its pool and its offset have been checked. */
static bool count_buffer(const struct spread *spread, size_t buffer, uint64_t size,
                         uint64_t default_accesses)
{
    uint8_t index = spread->pools[buffer];
    const struct mp_pool *pool = &spread->pooling->pools->items[index];
    uint64_t end = spread->offsets[buffer] + size;
    if (size > 0 && end > pool->capacity)
        return mp_fail_at(spread->error, MP_MISPLACED, buffer,
                          "buffer %s ends at byte %" PRIu64 ", which is %" PRIu64
                          " past the capacity of pool \"%s\" (%" PRIu64 ")",
                          quote(spread, buffer).text, end, end - pool->capacity, pool->name,
                          pool->capacity);
    uint64_t accesses = spread->pooling->accesses[buffer], traffic;
    if (__builtin_mul_overflow(size, accesses == MP_NONE ? default_accesses : accesses, &traffic) ||
        !add_within_limit(&spread->totals->traffic[index], traffic) ||
        (index > 0 && !add_within_limit(&spread->totals->spill, traffic)))
        return mp_fail_at(
            spread->error, MP_INVALID, buffer,
            "buffer %s: the sum of sizes times accesses overflows; the limit is 2^63 - 1",
            quote(spread, buffer).text);
    return true;
}

static bool add_peaks(const struct spread *spread)
{
    for (size_t pool = 0; pool < spread->pooling->pools->count; pool++)
        if (!add_within_limit(&spread->totals->peak, spread->totals->peaks[pool]))
            return mp_fail(spread->error, MP_INVALID,
                           "the sum of the pools' peaks overflows; the limit is 2^63 - 1 bytes");
    return true;
}

/* Says in which pool a fault was found. */
static bool fail_in_pool(const struct spread *spread)
{
    struct mp_error cause = *spread->error;
    const struct mp_pools *known = spread->pooling->pools;
    if (cause.code != MP_MISPLACED || cause.buffer == MP_NO_INDEX ||
        spread->pools[cause.buffer] >= known->count)
        return false;
    return mp_fail_at(spread->error, cause.code, cause.buffer, "in pool \"%s\", %s",
                      known->items[spread->pools[cause.buffer]].name, cause.message);
}

/* Seen from one pool, the buffers of the others are empty. */
static bool check_each_pool(const struct spread *spread, const struct mp_problem *problem)
{
    MP_AUTO_FREE struct mp_buffer *buffers = mp_new_array(problem->count, sizeof *buffers);
    if (!buffers)
        return mp_fail_allocation(spread->error);
    struct mp_problem seen = *problem;
    seen.buffers = buffers;
    for (size_t pool = 0; pool < spread->pooling->pools->count; pool++) {
        bool is_used = false;
        for (size_t i = 0; i < problem->count; i++) {
            buffers[i] = problem->buffers[i];
            if (spread->pools[i] == pool)
                is_used = true;
            else
                buffers[i].size = 0;
        }
        if (is_used &&
            !verify_placement(&seen, spread->offsets, &spread->totals->peaks[pool], spread->error))
            return fail_in_pool(spread);
    }
    return true;
}

bool verify_pools(const struct mp_problem *problem, const struct pooling *pooling,
                  const uint8_t *pools, const uint64_t *offsets, struct pool_totals *totals,
                  struct mp_error *error)
{
    const struct spread spread = {&problem->ids, pooling, pools, offsets, totals, error};
    *totals = (struct pool_totals){0};
    for (size_t i = 0; i < problem->count; i++)
        if (!check_pool(&spread, i))
            return false;
    if (!check_each_pool(&spread, problem))
        return false;
    for (size_t i = 0; i < problem->count; i++)
        if (!count_buffer(&spread, i, problem->buffers[i].size, 1))
            return false;
    return add_peaks(&spread);
}

static bool is_external(const struct graph *graph, size_t buffer)
{
    return graph->buffers[graph->buffers[buffer].base].kind == MP_EXTERNAL;
}

bool verify_graph_pools(const struct graph *graph, const uint32_t *sequence,
                        const struct pooling *pooling, const uint8_t *pools,
                        const uint64_t *offsets, struct pool_totals *totals, struct mp_error *error)
{
    const struct spread spread = {&graph->ids, pooling, pools, offsets, totals, error};
    *totals = (struct pool_totals){0};
    for (size_t i = 0; i < graph->buffer_count; i++) {
        if (is_external(graph, i) && pools[i] != MP_NO_POOL)
            return mp_fail_at(error, MP_MISPLACED, i, "buffer %s is external, but is in a pool",
                              quote(&spread, i).text);
        if (!is_external(graph, i) && !check_pool(&spread, i))
            return false;
    }
    if (!verify_graph_spread(graph, sequence, pools, offsets, totals->peaks, error))
        return fail_in_pool(&spread);
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (!is_external(graph, i) &&
            !count_buffer(&spread, i, graph->buffers[i].size, mp_list_at(&graph->users, i).count))
            return false;
    return add_peaks(&spread);
}
