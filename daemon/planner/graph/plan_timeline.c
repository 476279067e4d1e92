#include "daemon/planner/graph/plan_timeline.h"

#include "daemon/planner/graph/graph_bound.h"
#include "daemon/planner/graph/plan_bundles.h"
#include "daemon/planner/graph/plan_overlaps.h"
#include "proto/array.h"

#include <string.h>

enum {
    START_THRIFT = 4 /* for a plan that is known to miss the capacity */
};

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

static bool begin_bounded(struct planning *planning, struct mp_problem *lifetimes,
                          const struct timeline *timeline, const struct planner_options *options,
                          struct mp_error *error)
{
    return lifetimes_as_problem(timeline, lifetimes, error) &&
           planning_begin(planning, lifetimes, options, error) &&
           graph_bound(timeline, options->capacity,
                       cutoff_halfway((struct cutoff){options->stop, planning->deadline_ms}),
                       &planning->proved, error);
}

static bool plan_tied(const struct timeline *timeline, const struct bundles *bundles,
                      const struct planner_options *options, struct plan *plan,
                      struct mp_error *error)
{
    struct mp_problem lifetimes = {0};
    struct planning planning = {0};
    bool planned = begin_bounded(&planning, &lifetimes, timeline, options, error);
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

static bool plan_bundled(const struct timeline *timeline, const struct planner_options *options,
                         struct plan *plan, struct mp_error *error)
{
    struct cutoff cutoff = cutoff_for(options);
    struct bundles bundles;
    bool reuses = strcmp(options->strategy, "basic") != 0;
    bool planned =
        bundles_build(&bundles, timeline, reuses ? HANDOVERS_ALL : HANDOVERS_NONE, error);
    struct planner_options left = *options;
    left.time_limit_ms = cutoff_ms_left(cutoff);
    if (planned && bundles.are_rectangles && bundles.members.item_count == bundles.count &&
        lifetimes_are_exact(timeline))
        planned = plan_plain(timeline, &bundles, &left, plan, error);
    else if (planned)
        planned = plan_tied(timeline, &bundles, &left, plan, error);
    bundles_clear(&bundles);
    return planned;
}

/* Offers the plan that the graph would get without its overlaps. Its bound does not carry over. */
static bool start_without_overlaps(struct planning *planning, const struct timeline *timeline,
                                   bool *repeatable, struct mp_error *error)
{
    struct graph graph = graph_without_overlaps(timeline->graph);
    struct timeline plain = *timeline;
    plain.graph = &graph;
    struct planner_options options = planning_nested_options(planning);
    struct cutoff cutoff = {options.stop, planning_halfway(planning)};
    options.time_limit_ms = cutoff_ms_left(cutoff);
    struct plan plan = {0};
    if (!plan_bundled(&plain, &options, &plan, error)) {
        if (options.capacity == MP_NONE ||
            (error->code != MP_NO_FIT && error->code != MP_UNDECIDED))
            return false;
        options.capacity = MP_NONE;
        options.thrift += START_THRIFT;
        options.time_limit_ms = cutoff_ms_left(cutoff_halfway(cutoff));
        if (!plan_bundled(&plain, &options, &plan, error))
            return false;
    }
    memcpy(planning->trial, plan.offsets, graph.buffer_count * sizeof *plan.offsets);
    free(plan.offsets);
    planning_offer(planning, plan.strategy);
    *repeatable = plan.repeatable;
    return true;
}

static bool plan_overlapping(const struct timeline *timeline, const struct planner_options *options,
                             struct plan *plan, struct mp_error *error)
{
    struct mp_problem lifetimes = {0};
    struct planning planning = {0};
    bool repeatable = false;
    bool planned = begin_bounded(&planning, &lifetimes, timeline, options, error) &&
                   start_without_overlaps(&planning, timeline, &repeatable, error);
    if (planned) {
        bool finished = strcmp(options->strategy, "auto") != 0 || planning_is_settled(&planning) ||
                        plan_overlaps(&planning, timeline, error);
        planned = planning_conclude(&planning, finished, options->strategy, true, plan, error);
        plan->repeatable &= repeatable;
    }
    planning_clear(&planning);
    mp_problem_clear(&lifetimes);
    return planned;
}

static bool can_overlap(const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    struct handover handover;
    for (size_t op = 0; graph->overlaps.item_count > 0 && op < graph->op_count; op++)
        for (size_t pair = 0; pair < graph_permission_count(graph, op); pair++)
            if (timeline_handover(timeline, op, pair, &handover) && handover.or_lower)
                return true;
    return false;
}

bool plan_timeline(const struct timeline *timeline, const struct planner_options *options,
                   struct plan *plan, struct mp_error *error)
{
    return can_overlap(timeline) ? plan_overlapping(timeline, options, plan, error)
                                 : plan_bundled(timeline, options, plan, error);
}

void follow_bases(const struct graph *graph, const uint64_t *bases, uint64_t *offsets)
{
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        offsets[i] = graph_owns_bytes(graph, buffer->base)
                         ? bases[buffer->base] + buffer->base_offset
                         : MP_NONE;
    }
}
