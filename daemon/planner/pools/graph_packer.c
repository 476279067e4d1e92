#include "daemon/planner/pools/graph_packer.h"

#include "daemon/planner/graph/plan_timeline.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"

bool graph_share_build(struct graph_share *share, const struct graph_items *items,
                       const struct timeline *timeline, const uint32_t *parts, size_t count,
                       struct mp_error *error)
{
    const struct graph *whole = items->graph;
    struct graph *graph = &share->graph;
    *share = (struct graph_share){*whole, *timeline};
    share->timeline.graph = graph;
    graph->chains = (struct mp_lists){0};
    graph->buffers = mp_new_array(whole->buffer_count, sizeof *graph->buffers);
    if (!graph->buffers)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < whole->buffer_count; i++) {
        graph->buffers[i] = whole->buffers[i];
        graph->buffers[i].kind = MP_EXTERNAL;
    }
    for (size_t k = 0; k < count; k++)
        graph->buffers[items->base_of[parts[k]]] = whole->buffers[items->base_of[parts[k]]];
    for (size_t chain = 0; chain < whole->chains.count; chain++) {
        MP_FOR_LIST (tensor, &whole->chains, chain)
            if (graph_owns_bytes(graph, graph->buffers[tensor].base))
                mp_lists_add(&graph->chains, tensor);
        mp_lists_close(&graph->chains);
    }
    return !graph->chains.failed || mp_fail_allocation(error);
}

void graph_share_clear(struct graph_share *share)
{
    free(share->graph.buffers);
    mp_lists_clear(&share->graph.chains);
}

/* Picks some parts' offsets out of the bases' for another watcher. */
struct picker {
    struct plan_watcher watcher, *outer;
    const struct graph_items *items;
    const uint32_t *parts;
    size_t count;
    uint64_t *offsets;
};

static struct plan pick(const struct picker *picker, const struct plan *plan)
{
    for (size_t k = 0; k < picker->count; k++)
        picker->offsets[k] = plan->offsets[picker->items->base_of[picker->parts[k]]];
    struct plan picked = *plan;
    picked.offsets = picker->offsets;
    return picked;
}

static void see_bases(struct plan_watcher *watcher, const struct plan *plan,
                      const uint32_t *sequence)
{
    const struct picker *self = (struct picker *)watcher;
    struct plan picked = pick(self, plan);
    self->outer->see(self->outer, &picked, sequence);
}

static bool pack(struct pool_packer *packer, const uint32_t *parts, size_t count,
                 const struct planner_options *options, struct plan *plan, struct mp_error *error)
{
    const struct graph_packer *self = (struct graph_packer *)packer;
    *plan = (struct plan){0};
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(count, sizeof *offsets);
    if (!offsets)
        return mp_fail_allocation(error);
    struct picker picker = {{see_bases}, options->watcher, self->items, parts, count, offsets};
    struct planner_options watched = *options;
    watched.watcher = options->watcher ? &picker.watcher : NULL;

    __attribute__((cleanup(graph_share_clear))) struct graph_share share = {0};
    struct plan bases = {0};
    if (!strategy_find(options->strategy, &watched.strategy, error) ||
        !graph_share_build(&share, self->items, self->timeline, parts, count, error) ||
        !plan_timeline(&share.timeline, &watched, &bases, error)) {
        error->buffer = MP_NO_INDEX;
        return false;
    }
    *plan = pick(&picker, &bases);
    offsets = NULL;
    free(bases.offsets);
    return true;
}

struct graph_packer graph_packer_for(const struct graph_items *items,
                                     const struct timeline *timeline)
{
    return (struct graph_packer){{pack}, items, timeline};
}
