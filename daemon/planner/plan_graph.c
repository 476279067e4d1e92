#include "daemon/planner/planner.h"

#include "daemon/planner/graph/graph_bound.h"
#include "daemon/planner/graph/plan_bundles.h"
#include "daemon/planner/graph/schedule.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <string.h>

/* Where the bundles are plain buffers, the planner's plan and its proofs carry over as they are. */
static bool plan_plain(const struct timeline *timeline, const struct bundles *bundles,
                       const struct planner_options *options, struct plan *plan,
                       struct mp_error *error)
{
    struct mp_problem problem = {0};
    bool planned = bundles_as_problem(timeline, bundles, &problem, error) &&
                   plan_origins(timeline, bundles, &problem, options, plan, error);
    if (!planned && problem.count == bundles->count && error->buffer < bundles->count)
        error->buffer = mp_list_item(&bundles->members, error->buffer, 0);
    mp_problem_clear(&problem);
    if (!planned)
        return false;
    MP_AUTO_FREE uint64_t *origins = plan->offsets;
    plan->offsets = mp_new_array(timeline->graph->buffer_count, sizeof *plan->offsets);
    if (!plan->offsets)
        return mp_fail_allocation(error);
    bundles_expand(bundles, origins, plan->offsets);
    return true;
}

static bool place_bundles(struct planning *planning, const struct timeline *timeline,
                          const struct bundles *bundles, struct mp_error *error)
{
    if (strcmp(planning->options->strategy, "basic") == 0)
        return plan_outlines(planning, timeline, bundles, error);
    if (graph_is_concurrent(timeline->graph))
        return plan_shapes(planning, timeline, bundles, error);
    if (bundles->are_rectangles)
        return plan_outlines(planning, timeline, bundles, error);
    /* Either of the two would use up a time limit, so the outlines get half of it. */
    uint64_t deadline = planning->deadline_ms;
    planning->deadline_ms = planning_halfway(planning);
    bool outlined =
        plan_outlines(planning, timeline, bundles, error) || error->code == MP_UNDECIDED;
    planning->deadline_ms = deadline;
    return outlined &&
           (planning_is_settled(planning) || plan_shapes(planning, timeline, bundles, error));
}

static bool place_both_ways(struct planning *planning, const struct timeline *timeline,
                            const struct bundles *bundles, struct mp_error *error)
{
    if (!bundles->has_unequal_handovers)
        return place_bundles(planning, timeline, bundles, error);
    uint64_t deadline = planning->deadline_ms;
    planning->deadline_ms = planning_halfway(planning);
    bool placed = place_bundles(planning, timeline, bundles, error) || error->code == MP_UNDECIDED;
    planning->deadline_ms = deadline;
    if (!placed || planning_is_settled(planning))
        return placed;
    struct bundles looser;
    placed = bundles_build(&looser, timeline, HANDOVERS_EQUAL, error) &&
             place_bundles(planning, timeline, &looser, error);
    bundles_clear(&looser);
    return placed;
}

static bool plan_tied(const struct timeline *timeline, const struct bundles *bundles,
                      const struct planner_options *options, struct plan *plan,
                      struct mp_error *error)
{
    struct mp_problem lifetimes = {0};
    struct planning planning = {0};
    bool planned = lifetimes_as_problem(timeline, &lifetimes, error) &&
                   planning_begin(&planning, &lifetimes, options, error) &&
                   graph_bound(timeline, options->capacity,
                               cutoff_halfway((struct cutoff){options->stop, planning.deadline_ms}),
                               &planning.proved, error);
    if (planned) {
        bool finished = place_both_ways(&planning, timeline, bundles, error);
        bool names_winner = strcmp(options->strategy, "best") == 0;
        planned =
            planning_conclude(&planning, finished, options->strategy, names_winner, plan, error);
    }
    planning_clear(&planning);
    mp_problem_clear(&lifetimes);
    return planned;
}

/* `bases` may be `offsets`. */
static void follow_bases(const struct graph *graph, const uint64_t *bases, uint64_t *offsets)
{
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        offsets[i] = graph_owns_bytes(graph, buffer->base)
                         ? bases[buffer->base] + buffer->base_offset
                         : MP_NONE;
    }
}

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
    struct bundles bundles = {0};
    bool reuses = strcmp(options->strategy, "basic") != 0;
    bool planned =
        timeline_build(&timeline, graph, sequence, error) &&
        bundles_build(&bundles, &timeline, reuses ? HANDOVERS_ALL : HANDOVERS_NONE, error);
    watched.time_limit_ms = cutoff_ms_left(cutoff);
    if (planned && bundles.are_rectangles && bundles.members.item_count == bundles.count &&
        lifetimes_are_exact(&timeline))
        planned = plan_plain(&timeline, &bundles, &watched, plan, error);
    else if (planned)
        planned = plan_tied(&timeline, &bundles, &watched, plan, error);
    bundles_clear(&bundles);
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

/* Fewer live bytes can still pack worse, so the listed order gets its turn wherever it could win.
 */
static bool try_listed_too(const struct graph *graph, const struct planner_options *options,
                           uint32_t *sequence, struct plan *plan, struct mp_error *error)
{
    uint64_t bound;
    size_t bytes = graph->op_count * sizeof *sequence;
    if (memcmp(sequence, graph->sequence, bytes) == 0 ||
        (plan->offsets && options->capacity != MP_NONE))
        return true;
    if (!bound_for_sequence(graph, graph->sequence, &bound, error))
        return false;
    if (plan->offsets && plan->peak <= bound)
        return true;
    struct plan listed = {0};
    if (!plan_sequence(graph, graph->sequence, options, &listed, error)) {
        plan->repeatable = false;
        return is_miss(error);
    }
    listed.repeatable &= !plan->offsets || plan->repeatable;
    plan->repeatable = listed.repeatable;
    if (plan->offsets && plan->peak <= listed.peak) {
        free(listed.offsets);
        return true;
    }
    free(plan->offsets);
    *plan = listed;
    memcpy(sequence, graph->sequence, bytes);
    return true;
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
    each.time_limit_ms = cutoff_ms_left(cutoff);
    if (plan->offsets && cutoff_is_reached(cutoff))
        plan->repeatable = false;
    else if (!try_listed_too(graph, &each, sequence, plan, error))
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
