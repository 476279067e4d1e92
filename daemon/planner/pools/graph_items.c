#include "daemon/planner/pools/graph_items.h"

#include "daemon/planner/graph/bundles.h"
#include "proto/array.h"

static void number_parts(struct graph_items *items, const struct bundles *chains)
{
    const struct graph *graph = items->graph;
    for (uint32_t i = 0; i < graph->buffer_count; i++) {
        items->part_of[i] = GRAPH_NONE;
        if (graph_owns_bytes(graph, i)) {
            items->part_of[i] = (uint32_t)items->part_count;
            items->base_of[items->part_count++] = i;
        }
    }
    for (size_t i = 0; i < graph->buffer_count; i++)
        items->part_of[i] = items->part_of[graph->buffers[i].base];
    items->count = chains->count;
    for (uint32_t item = 0; item < chains->count; item++) {
        items->all[item].required = MP_NO_POOL;
        MP_FOR_LIST (base, &chains->members, item)
            items->item_of[items->part_of[base]] = item;
    }
}

static bool gather_requirements(struct graph_items *items, const uint8_t *required,
                                struct mp_error *error)
{
    const struct graph *graph = items->graph;
    MP_AUTO_FREE uint32_t *asked_by = mp_new_array(items->count, sizeof *asked_by);
    if (!asked_by)
        return mp_fail_allocation(error);
    for (uint32_t i = 0; i < graph->buffer_count; i++) {
        if (items->part_of[i] == GRAPH_NONE || required[i] == MP_NO_POOL)
            continue;
        uint32_t item = items->item_of[items->part_of[i]], other = asked_by[item];
        uint8_t *pool = &items->all[item].required;
        if (*pool != MP_NO_POOL && *pool != required[i])
            return mp_fail_at(
                error, MP_INVALID, i,
                "tensor %s requires pool \"%s\" and %s requires \"%s\", but they must lie in the "
                "same pool, since %s",
                graph_quote(graph, other).text, items->pools->items[*pool].name,
                graph_quote(graph, i).text, items->pools->items[required[i]].name,
                items->part_of[other] == items->part_of[i] ? "a view lies inside its base"
                                                           : "they are contiguous");
        *pool = required[i];
        asked_by[item] = i;
    }
    return true;
}

static bool gather_traffic(struct graph_items *items, const uint64_t *accesses,
                           struct mp_error *error)
{
    const struct graph *graph = items->graph;
    uint64_t total = 0, traffic;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        uint32_t part = items->part_of[i];
        if (part == GRAPH_NONE)
            continue;
        uint64_t times = accesses_of_tensor(graph, accesses, i);
        if (__builtin_mul_overflow(graph->buffers[i].size, times, &traffic) ||
            __builtin_add_overflow(total, traffic, &total) || total > MP_MAX_NUMBER)
            return mp_fail_at(
                error, MP_INVALID, i,
                "tensor %s: the sum of sizes times accesses overflows; the limit is 2^63 - 1",
                graph_quote(graph, i).text);
        items->traffic[part] += traffic;
        items->all[items->item_of[part]].traffic += traffic;
    }
    return true;
}

bool graph_items_build(struct graph_items *items, const struct timeline *timeline,
                       const struct pooling *pooling, struct mp_error *error)
{
    size_t most = timeline->graph->buffer_count;
    *items = (struct graph_items){
        .graph = timeline->graph,
        .pools = pooling->pools,
        .base_of = mp_new_array(most, sizeof *items->base_of),
        .item_of = mp_new_array(most, sizeof *items->item_of),
        .part_of = mp_new_array(most, sizeof *items->part_of),
        .traffic = mp_new_array(most, sizeof *items->traffic),
        .all = mp_new_array(most, sizeof *items->all),
    };
    if (!items->base_of || !items->item_of || !items->part_of || !items->traffic || !items->all)
        return mp_fail_allocation(error);
    __attribute__((cleanup(bundles_clear))) struct bundles chains = {0};
    if (!bundles_build(&chains, timeline, HANDOVERS_NONE, error))
        return false;
    number_parts(items, &chains);
    return gather_requirements(items, pooling->required, error) &&
           gather_traffic(items, pooling->accesses, error);
}

void graph_items_clear(struct graph_items *items)
{
    free(items->base_of);
    free(items->item_of);
    free(items->part_of);
    free(items->traffic);
    free(items->all);
}

void graph_items_expand(const struct graph_items *items, const struct plan *plan, uint8_t *pools,
                        uint64_t *offsets)
{
    for (size_t i = 0; i < items->graph->buffer_count; i++) {
        uint32_t part = items->part_of[i];
        pools[i] = part == GRAPH_NONE ? MP_NO_POOL : plan->pools[part];
        offsets[i] = part == GRAPH_NONE
                         ? MP_NONE
                         : plan->offsets[part] + items->graph->buffers[i].base_offset;
    }
}
