#include "daemon/planner/graph/plan_bundles.h"

#include "daemon/planner/graph/bundle_fit.h"
#include "daemon/planner/placers/classic.h"
#include "daemon/planner/strategies/auto.h"
#include "daemon/planner/strategies/skylines.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    SMALL_GRAPH_BUNDLES = 2000
};

static uint32_t head_of(const struct bundles *bundles, size_t b)
{
    return mp_list_item(&bundles->members, b, 0);
}

bool bundles_as_problem(const struct timeline *timeline, const struct bundles *bundles,
                        struct mp_problem *problem, struct mp_error *error)
{
    const struct mp_names *ids = &timeline->graph->ids;
    if (!MP_GROW(problem->buffers, problem->capacity, bundles->count))
        return mp_fail_allocation(error);
    for (size_t b = 0; b < bundles->count; b++) {
        const struct bundle *bundle = &bundles->all[b];
        struct mp_buffer buffer = {bundle->size, bundle->lifetime.lower, bundle->lifetime.upper,
                                   bundle->alignment, MP_NONE};
        if (!mp_problem_add(problem, mp_name(ids, head_of(bundles, b)),
                            mp_name_length(ids, head_of(bundles, b)), buffer, error))
            return false;
    }
    return true;
}

/* Turns the bundles' origins into their members' offsets for another watcher. */
struct expander {
    struct plan_watcher watcher, *outer;
    const struct bundles *bundles;
    uint64_t *offsets;
};

static void see_origins(struct plan_watcher *watcher, const struct plan *plan,
                        const uint32_t *sequence)
{
    const struct expander *self = (struct expander *)watcher;
    struct plan expanded = *plan;
    expanded.offsets = self->offsets;
    bundles_expand(self->bundles, plan->offsets, self->offsets);
    self->outer->see(self->outer, &expanded, sequence);
}

bool plan_origins(const struct timeline *timeline, const struct bundles *bundles,
                  const struct mp_problem *problem, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error)
{
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(timeline->graph->buffer_count, sizeof *offsets);
    struct expander expander = {{see_origins}, options->watcher, bundles, offsets};
    struct planner_options watched = *options;
    watched.watcher = options->watcher ? &expander.watcher : NULL;
    return offsets ? strategy_plan(problem, &watched, plan, error) : mp_fail_allocation(error);
}

bool plan_outlines(struct planning *planning, const struct timeline *timeline,
                   const struct bundles *bundles, struct mp_error *error)
{
    struct planner_options options = planning_nested_options(planning);
    struct mp_problem outlines = {0};
    struct plan plan = {0};
    bool planned = bundles_as_problem(timeline, bundles, &outlines, error) &&
                   plan_origins(timeline, bundles, &outlines, &options, &plan, error);
    if (planned) {
        bundles_expand(bundles, plan.offsets, planning->trial);
        planning_offer(planning, plan.strategy);
    }
    free(plan.offsets);
    mp_problem_clear(&outlines);
    /* That the outlines miss the capacity proves nothing about the graph. */
    return (planned || error->code != MP_NO_MEMORY) && planning_may_go_on(planning, error);
}

/* Lifetimes for which a skyline plan suggests an order. */
enum guide {
    GUIDE_LISTED,  /* those of the sequence */
    GUIDE_WIDENED, /* until all later steps are certain to follow: right if streams often wait for
                      each other */
    GUIDE_BANDED,  /* a stream at a time: right if they seldom do */
};

static uint64_t safe_end(const struct timeline *timeline, uint32_t base, uint64_t *scratch)
{
    return timeline_all_later_from(
        timeline,
        timeline_common(timeline, timeline->later, mp_list_at(&timeline->lasts, base), scratch));
}

static uint64_t stream_of(const struct timeline *timeline, const struct bundle *bundle)
{
    uint64_t step = bundle->lifetime.lower;
    /* Only the order matters, so streams that differ in their high bits alone may be confused. */
    return step ? 1 + (uint32_t)timeline->graph->streams[timeline->sequence[step - 1]] : 0;
}

static void apply_guide(const struct bundle_fit *fit, const struct timeline *timeline,
                        enum guide guide, struct mp_buffer *buffers)
{
    for (size_t b = 0; b < fit->bundles->count; b++) {
        const struct bundle *bundle = &fit->bundles->all[b];
        uint64_t delay = guide == GUIDE_BANDED ? stream_of(timeline, bundle) * timeline->end : 0;
        buffers[b].lower = bundle->lifetime.lower + delay;
        buffers[b].upper = bundle->lifetime.upper + delay;
        if (guide == GUIDE_WIDENED)
            MP_FOR_LIST (base, &fit->bundles->members, b)
                buffers[b].upper =
                    larger(buffers[b].upper, safe_end(timeline, base, fit->obstacles.scratch));
    }
}

static bool fit_guided(struct bundle_fit *fit, const struct timeline *timeline, enum guide guide,
                       struct mp_problem *outlines, struct mp_error *error)
{
    const struct planner_options options = {NULL, MP_NONE, MP_NONE, 1,
                                            fit->planning->options->stop};
    struct planning sketch;
    apply_guide(fit, timeline, guide, outlines->buffers);
    bool sketched =
        planning_begin(&sketch, outlines, &options, error) && plan_skylines(&sketch, error);
    for (uint32_t b = 0; sketched && b < outlines->count; b++)
        fit->order[b] = (struct sort_item){sketch.best[b], b};
    planning_clear(&sketch);
    if (!sketched)
        return false;
    sort_items(fit->order, outlines->count);
    for (size_t k = 0; guide == GUIDE_BANDED && k < outlines->count; k++)
        fit->order[k].key = stream_of(timeline, &fit->bundles->all[fit->order[k].index]);
    sort_items(fit->order, outlines->count);
    return bundle_fit_pass(fit, "auto", error);
}

static bool fit_classic(struct bundle_fit *fit, const struct mp_problem *outlines,
                        enum classic_order order, struct mp_error *error)
{
    classic_sort(outlines, order, fit->order);
    return bundle_fit_pass(fit, classic_name(order), error);
}

static bool fit_automatically(struct bundle_fit *fit, const struct timeline *timeline,
                              struct mp_problem *outlines, struct mp_error *error)
{
    enum mp_order order = timeline->graph->order;
    bool concurrent = graph_is_concurrent(timeline->graph);
    /* As for buffers, it is never worse than "best" where that is cheap. */
    for (int k = 0; k < CLASSIC_ORDERS; k++)
        if ((k == COMPACT || outlines->count <= SMALL_GRAPH_BUNDLES) &&
            !planning_is_settled(fit->planning) &&
            !fit_classic(fit, outlines, (enum classic_order)k, error))
            return false;
    const bool suits[] = {
        [GUIDE_LISTED] = true, [GUIDE_WIDENED] = concurrent, [GUIDE_BANDED] = order == MP_STREAMS};
    for (size_t guide = MP_COUNT_OF(suits); guide-- > 0;)
        if (suits[guide] && bundle_fit_has_budget(fit) &&
            !fit_guided(fit, timeline, (enum guide)guide, outlines, error))
            return false;
    return bundle_fit_improve(fit, error);
}

static bool fit_by_strategy(struct bundle_fit *fit, const struct timeline *timeline,
                            struct mp_problem *outlines, struct mp_error *error)
{
    const char *strategy = fit->planning->options->strategy;
    if (strcmp(strategy, "auto") == 0)
        return fit_automatically(fit, timeline, outlines, error);
    for (int k = 0; k < CLASSIC_ORDERS; k++)
        if ((strcmp(strategy, "best") == 0 ||
             strcmp(strategy, classic_name((enum classic_order)k)) == 0) &&
            !fit_classic(fit, outlines, (enum classic_order)k, error))
            return false;
    return true;
}

bool plan_shapes(struct planning *planning, const struct timeline *timeline,
                 const struct bundles *bundles, struct mp_error *error)
{
    struct mp_problem outlines = {0};
    struct bundle_fit fit;
    bool planned = bundle_fit_init(&fit, planning, timeline, bundles, error) &&
                   bundles_as_problem(timeline, bundles, &outlines, error) &&
                   fit_by_strategy(&fit, timeline, &outlines, error);
    bundle_fit_clear(&fit);
    mp_problem_clear(&outlines);
    return planned;
}
