/* A graph in several pools: each way to plan it makes an offer, and the best one is kept. */
#include "daemon/planner/graph/schedule.h"
#include "daemon/planner/planner.h"
#include "daemon/planner/pools/chooser.h"
#include "daemon/planner/pools/graph_fill.h"
#include "daemon/planner/pools/graph_packer.h"
#include "daemon/planner/pools/graph_proof.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

struct offers {
    struct plan_watcher watcher; /* takes the chooser's plans as offers */
    struct graph_items items;
    struct planner_options options;
    struct cutoff cutoff;
    const uint32_t *trying; /* the sequence that offers are for */

    struct plan best; /* per buffer */
    uint32_t *sequence;
    bool has_best, repeatable;
    uint64_t spill_bound;
};

static void offers_clear(struct offers *offers)
{
    graph_items_clear(&offers->items);
    free(offers->best.offsets);
    free(offers->best.pools);
}

static bool is_worse(const struct plan *plan, const struct plan *other, size_t pool_count)
{
    for (size_t pool = 0; pool < pool_count; pool++)
        if (plan->pool_traffic[pool] != other->pool_traffic[pool])
            return plan->pool_traffic[pool] < other->pool_traffic[pool];
    size_t last = pool_count - 1;
    if (plan->pool_peaks[last] != other->pool_peaks[last])
        return plan->pool_peaks[last] > other->pool_peaks[last];
    return plan->peak > other->peak;
}

static void announce(const struct planner_options *options, const struct plan *plan,
                     const uint32_t *sequence)
{
    if (options->progress) {
        options->progress->bound = plan->bound;
        options->progress->peak = plan->peak;
    }
    if (options->watcher)
        options->watcher->see(options->watcher, plan, sequence);
}

/* The plan has a pool and an offset per part. */
static void offer(struct offers *offers, const struct plan *plan)
{
    struct plan *best = &offers->best, kept = *best;
    if (offers->has_best && is_worse(plan, best, offers->items.pools->count))
        return;
    *best = *plan;
    best->offsets = kept.offsets;
    best->pools = kept.pools;
    graph_items_expand(&offers->items, plan, best->pools, best->offsets);
    memcpy(offers->sequence, offers->trying,
           offers->items.graph->op_count * sizeof *offers->sequence);
    offers->has_best = true;
    announce(&offers->options, best, offers->sequence);
}

static void see_parts(struct plan_watcher *watcher, const struct plan *plan,
                      const uint32_t *sequence)
{
    (void)sequence;
    offer((struct offers *)watcher, plan);
}

static void offer_and_free(struct offers *offers, struct plan *plan)
{
    offers->repeatable &= plan->repeatable;
    offer(offers, plan);
    free(plan->offsets);
    free(plan->pools);
}

static struct planner_options options_until(const struct offers *offers, struct cutoff cutoff)
{
    struct planner_options options = offers->options;
    options.time_limit_ms = cutoff_ms_left(cutoff);
    options.progress = NULL; /* it follows the best offer, not the latest */
    return options;
}

/* That it finds nothing is no failure. */
static bool fill(struct offers *offers, const struct timeline *timeline, const struct plan *rival,
                 struct cutoff cutoff, struct mp_error *error)
{
    struct planner_options options = options_until(offers, cutoff);
    options.watcher = &offers->watcher;
    struct plan plan = {0};
    offers->trying = timeline->sequence;
    if (!graph_fill(&offers->items, timeline, &options, rival, &plan, error))
        return error->code == MP_UNDECIDED;
    offer_and_free(offers, &plan);
    return true;
}

static bool try_largest_first(struct offers *offers, const struct timeline *timeline,
                              struct cutoff cutoff, struct mp_error *error)
{
    const struct graph *graph = timeline->graph;
    bool is_large =
        graph->op_count > MP_MAX_CONCURRENT_OPS || graph->buffer_count > MP_MAX_CONCURRENT_BUFFERS;
    return is_large || offers->best.spill == offers->spill_bound || cutoff_is_reached(cutoff) ||
           fill(offers, timeline, &offers->best, cutoff, error);
}

/* Its bound holds for the moments, and so for every sequence only if there is just one. */
static bool choose(struct offers *offers, const struct timeline *timeline,
                   const struct mp_problem *moments, struct cutoff cutoff, struct mp_error *error)
{
    const struct graph_items *items = &offers->items;
    struct graph_packer packer = graph_packer_for(items, timeline);
    struct moment_namer namer = moment_namer_for(items->graph, timeline->sequence);
    struct pool_choice choice = {items->pools, moments,        items->item_of, items->all,
                                 items->count, &packer.packer, &namer.namer};
    struct planner_options options = options_until(offers, cutoff);
    options.watcher = &offers->watcher;
    struct plan plan = {0};
    offers->trying = timeline->sequence;
    if (!choose_pools(&choice, &options, &plan, error))
        return false;
    if (items->graph->order != MP_BEST)
        offers->spill_bound = larger(offers->spill_bound, plan.spill_bound);
    offer_and_free(offers, &plan);
    return true;
}

static bool plan_listed(struct offers *offers, const struct timeline *timeline,
                        struct mp_error *error)
{
    __attribute__((cleanup(mp_problem_clear))) struct mp_problem moments = {0};
    return moments_of_sequence(&offers->items, timeline, &moments, error) &&
           choose(offers, timeline, &moments, offers->cutoff, error) &&
           try_largest_first(offers, timeline, offers->cutoff, error);
}

static bool plan_concurrent(struct offers *offers, const struct timeline *timeline,
                            struct mp_error *error)
{
    const struct graph_items *items = &offers->items;
    __attribute__((cleanup(mp_problem_clear))) struct mp_problem moments = {0};
    if (!fill(offers, timeline, NULL, cutoff_halfway(offers->cutoff), error))
        return false;
    if (offers->has_best && cutoff_is_reached(offers->cutoff))
        return true;
    struct planner_options options = options_until(offers, cutoff_halfway(offers->cutoff));
    return moments_of_sequence(items, timeline, &moments, error) &&
           graph_prove(items, timeline, &moments, &options, &offers->spill_bound, error) &&
           choose(offers, timeline, &moments, offers->cutoff, error);
}

/* That one sequence does not fit says nothing about the others. */
static bool try_sequence(struct offers *offers, const uint32_t *sequence, struct cutoff cutoff,
                         struct mp_error *error)
{
    __attribute__((cleanup(timeline_clear))) struct timeline timeline = {0};
    __attribute__((cleanup(mp_problem_clear))) struct mp_problem moments = {0};
    if (timeline_build(&timeline, offers->items.graph, sequence, error) &&
        moments_of_sequence(&offers->items, &timeline, &moments, error) &&
        choose(offers, &timeline, &moments, cutoff, error))
        return try_largest_first(offers, &timeline, cutoff, error);
    if (error->code != MP_NO_FIT)
        return error->code == MP_UNDECIDED;
    struct mp_error cause = *error;
    mp_error_set(error, MP_UNDECIDED, MP_NO_INDEX,
                 "no order of the ops was found that fits, though one may exist; in the listed "
                 "order, %s",
                 cause.message);
    return true;
}

/* The sequence with the fewest live bytes need not spill least, so the listed one gets a turn. */
static bool plan_best_order(struct offers *offers, struct mp_error *error)
{
    const struct graph *graph = offers->items.graph;
    __attribute__((cleanup(mp_problem_clear))) struct mp_problem moments = {0};
    MP_AUTO_FREE uint32_t *sequence = mp_new_array(graph->op_count, sizeof *sequence);
    if (!sequence)
        return mp_fail_allocation(error);
    uint64_t bound;
    struct cutoff preparing = cutoff_halfway(offers->cutoff);
    struct planner_options options = options_until(offers, cutoff_halfway(preparing));
    if (!moments_of_every_sequence(&offers->items, &moments, error) ||
        !graph_prove(&offers->items, NULL, &moments, &options, &offers->spill_bound, error) ||
        !schedule_best(graph, preparing, sequence, &bound, error))
        return false;
    bool differs = memcmp(sequence, graph->sequence, graph->op_count * sizeof *sequence) != 0;
    if (differs && !try_sequence(offers, sequence, cutoff_halfway(offers->cutoff), error))
        return false;
    if (!(offers->has_best && cutoff_is_reached(offers->cutoff)) &&
        !try_sequence(offers, graph->sequence, offers->cutoff, error))
        return false;
    struct plan *best = &offers->best;
    size_t last = offers->items.pools->count - 1;
    best->bound = bound;
    best->optimal = last == 0 ? best->peak == bound : best->spill + best->pool_peaks[last] == 0;
    return offers->has_best;
}

static bool gather_offers(struct offers *offers, const struct graph *graph,
                          const struct pooling *pooling, struct mp_error *error)
{
    __attribute__((cleanup(timeline_clear))) struct timeline timeline = {0};
    if (!timeline_build(&timeline, graph, graph->sequence, error) ||
        !graph_items_build(&offers->items, &timeline, pooling, error))
        return false;
    if (graph->order == MP_BEST)
        return plan_best_order(offers, error);
    return graph_is_concurrent(graph) ? plan_concurrent(offers, &timeline, error)
                                      : plan_listed(offers, &timeline, error);
}

/* It takes over `start`, a plan for `sequence`, if that has offsets. */
static bool plan_from(struct plan start, const struct graph *graph, const struct pooling *pooling,
                      const struct planner_options *options, uint32_t *sequence, struct plan *plan,
                      struct mp_error *error)
{
    *plan = (struct plan){0};
    __attribute__((cleanup(offers_clear))) struct offers offers = {
        .watcher = {see_parts},
        .options = *options,
        .cutoff = cutoff_for(options),
        .best = start,
        .has_best = start.offsets != NULL,
        .repeatable = options->time_limit_ms == MP_NONE,
    };
    if (!offers.has_best) {
        offers.best.offsets = mp_new_array(graph->buffer_count, sizeof *plan->offsets);
        offers.best.pools = mp_new_array(graph->buffer_count, sizeof *plan->pools);
    }
    offers.sequence = sequence;
    if (!offers.best.offsets || !offers.best.pools)
        return mp_fail_allocation(error);
    if (!strategy_find(options->strategy, &offers.options.strategy, error))
        return false;
    if (!gather_offers(&offers, graph, pooling, error) &&
        (!offers.has_best || error->code != MP_UNDECIDED)) {
        if (error->code != MP_INVALID && error->buffer < offers.items.part_count)
            error->buffer = offers.items.base_of[error->buffer];
        return false;
    }
    *plan = offers.best;
    offers.best = (struct plan){0};
    plan->spill_bound = offers.spill_bound;
    plan->repeatable = offers.repeatable && !cutoff_is_reached(offers.cutoff);
    return true;
}

/* The chooser counts an overlap as saving all, which can mislead it, so a plan without competes. */
bool plan_graph_pools(const struct graph *graph, const struct pooling *pooling,
                      const struct planner_options *options, uint32_t *sequence, struct plan *plan,
                      struct mp_error *error)
{
    struct plan start = {0};
    if (graph->overlaps.item_count == 0)
        return plan_from(start, graph, pooling, options, sequence, plan, error);
    struct graph plain = graph_without_overlaps(graph);
    struct cutoff cutoff = cutoff_for(options);
    struct planner_options each = *options;
    each.time_limit_ms = cutoff_ms_left(cutoff_halfway(cutoff));
    each.progress = NULL;
    each.watcher = NULL;
    if (plan_from(start, &plain, pooling, &each, sequence, &start, error)) {
        start.bound = start.spill_bound = 0;
        start.optimal = false;
        announce(options, &start, sequence);
    }
    each = *options;
    each.time_limit_ms = cutoff_ms_left(cutoff);
    return plan_from(start, graph, pooling, &each, sequence, plan, error);
}
