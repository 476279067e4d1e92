#include "daemon/planner/planner.h"

#include "daemon/planner/graph/graph_bound.h"
#include "daemon/planner/graph/plan_timeline.h"
#include "daemon/planner/graph/schedule.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"

#include <inttypes.h>
#include <string.h>

/* Adds the views and the sequence to the bases' offsets for another watcher. */
struct completer {
    struct plan_watcher watcher, *outer;
    const struct graph *graph;
    const uint32_t *sequence;
    uint64_t *offsets;
};

static void see_bases(struct plan_watcher *watcher, const struct plan *plan,
                      const uint32_t *sequence)
{
    (void)sequence;
    const struct completer *self = (struct completer *)watcher;
    struct plan whole = *plan;
    whole.offsets = self->offsets;
    follow_bases(self->graph, plan->offsets, self->offsets);
    self->outer->see(self->outer, &whole, self->sequence);
}

/* Gives offsets to the bases only. */
static bool plan_sequence(const struct graph *graph, const uint32_t *sequence,
                          const struct planner_options *options, struct plan *plan,
                          struct mp_error *error)
{
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(graph->buffer_count, sizeof *offsets);
    if (!offsets)
        return mp_fail_allocation(error);
    struct completer completer = {{see_bases}, options->watcher, graph, sequence, offsets};
    struct cutoff cutoff = cutoff_for(options);
    struct planner_options watched = *options;
    watched.watcher = options->watcher ? &completer.watcher : NULL;

    struct timeline timeline;
    bool planned = timeline_build(&timeline, graph, sequence, error);
    watched.time_limit_ms = cutoff_ms_left(cutoff);
    planned = planned && plan_timeline(&timeline, &watched, plan, error);
    timeline_clear(&timeline);
    return planned;
}

static bool bound_for_sequence(const struct graph *graph, const uint32_t *sequence, uint64_t *bound,
                               struct mp_error *error)
{
    struct timeline timeline;
    bool found = timeline_build(&timeline, graph, sequence, error) &&
                 graph_bound(&timeline, MP_NONE, CUTOFF_NEVER, bound, error);
    timeline_clear(&timeline);
    return found;
}

static bool is_miss(const struct mp_error *error)
{
    return error->code == MP_NO_FIT || error->code == MP_UNDECIDED;
}

/* Fewer live bytes can still pack worse, so a rival sequence gets its turn wherever it could win.
 */
static bool try_too(const struct graph *graph, const struct planner_options *options,
                    const uint32_t *rival, uint32_t *sequence, struct plan *plan,
                    struct mp_error *error)
{
    uint64_t bound;
    size_t bytes = graph->op_count * sizeof *sequence;
    if (memcmp(sequence, rival, bytes) == 0 || (plan->offsets && options->capacity != MP_NONE))
        return true;
    if (!bound_for_sequence(graph, rival, &bound, error))
        return false;
    if (plan->offsets && plan->peak <= bound)
        return true;
    struct plan other = {0};
    if (!plan_sequence(graph, rival, options, &other, error)) {
        plan->repeatable = false;
        return is_miss(error);
    }
    other.repeatable &= !plan->offsets || plan->repeatable;
    plan->repeatable = other.repeatable;
    if (plan->offsets && plan->peak <= other.peak) {
        free(other.offsets);
        return true;
    }
    free(plan->offsets);
    *plan = other;
    memcpy(sequence, rival, bytes);
    return true;
}

/* The sequence that would be chosen without overlaps, so that permitting them never costs. */
static bool try_plain_best_too(const struct graph *graph, const struct planner_options *options,
                               uint32_t *sequence, struct plan *plan, struct mp_error *error)
{
    struct graph plain = graph_without_overlaps(graph);
    struct cutoff cutoff = cutoff_for(options);
    MP_AUTO_FREE uint32_t *rival = mp_new_array(graph->op_count, sizeof *rival);
    uint64_t bound;
    if (!rival)
        return mp_fail_allocation(error);
    if (!schedule_best(&plain, cutoff_halfway(cutoff), rival, &bound, error))
        return false;
    struct planner_options left = *options;
    left.time_limit_ms = cutoff_ms_left(cutoff);
    return memcmp(rival, graph->sequence, graph->op_count * sizeof *rival) == 0 ||
           try_too(graph, &left, rival, sequence, plan, error);
}

/* What is proved for one sequence says nothing about the others. */
static bool plan_best_order(const struct graph *graph, const struct planner_options *options,
                            uint32_t *sequence, struct plan *plan, struct mp_error *error)
{
    uint64_t bound;
    struct cutoff cutoff = cutoff_for(options);
    if (!schedule_best(graph, cutoff_halfway(cutoff), sequence, &bound, error))
        return false;
    if (bound > options->capacity)
        return mp_fail(error, MP_NO_FIT,
                       "the graph does not fit in %" PRIu64
                       " bytes: every order of its ops needs at least %" PRIu64,
                       options->capacity, bound);
    struct planner_options each = *options;
    each.time_limit_ms = cutoff_ms_left(cutoff_halfway(cutoff));
    if (!plan_sequence(graph, sequence, &each, plan, error) && !is_miss(error))
        return false;
    each.time_limit_ms = cutoff_ms_left(cutoff_halfway(cutoff));
    if (graph->overlaps.item_count > 0 && !cutoff_is_reached(cutoff) &&
        !try_plain_best_too(graph, &each, sequence, plan, error))
        return false;
    each.time_limit_ms = cutoff_ms_left(cutoff);
    if (plan->offsets && cutoff_is_reached(cutoff))
        plan->repeatable = false;
    else if (!try_too(graph, &each, graph->sequence, sequence, plan, error))
        return false;
    if (!plan->offsets && options->capacity == MP_NONE)
        return false;
    if (!plan->offsets)
        return mp_fail(error, MP_UNDECIDED,
                       "no order of the ops was found that fits in %" PRIu64
                       " bytes, though one may exist: the bound is %" PRIu64,
                       options->capacity, bound);
    plan->bound = bound;
    plan->optimal = plan->peak == bound;
    return true;
}

bool plan_graph(const struct graph *graph, const struct planner_options *options,
                uint32_t *sequence, struct plan *plan, struct mp_error *error)
{
    *plan = (struct plan){0};
    struct planner_options named = *options;
    if (!strategy_find(options->strategy, &named.strategy, error))
        return false;
    memcpy(sequence, graph->sequence, graph->op_count * sizeof *sequence);
    if (graph->order == MP_BEST ? !plan_best_order(graph, &named, sequence, plan, error)
                                : !plan_sequence(graph, sequence, &named, plan, error))
        return false;
    follow_bases(graph, plan->offsets, plan->offsets);
    return true;
}

bool plan_graph_bound(const struct graph *graph, uint64_t *bound, struct mp_error *error)
{
    if (graph->order != MP_BEST)
        return bound_for_sequence(graph, graph->sequence, bound, error);
    MP_AUTO_FREE uint32_t *sequence = mp_new_array(graph->op_count, sizeof *sequence);
    return sequence ? schedule_best(graph, CUTOFF_NEVER, sequence, bound, error)
                    : mp_fail_allocation(error);
}
