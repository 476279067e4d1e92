#include "daemon/planner/graph/plan_bundles.h"

#include "daemon/planner/graph/bundle_fit.h"
#include "daemon/planner/graph/repair.h"
#include "daemon/planner/graph/sketch.h"
#include "daemon/planner/placers/classic.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    SMALL_GRAPH_BUNDLES = 2000
};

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

/* An origin per bundle from each kind of sketch, or NULL. */
struct sketches {
    uint64_t *origins[SKETCH_LISTED + 1];
};

static bool draw(struct bundle_fit *fit, const struct timeline *timeline, enum sketch_kind kind,
                 struct sketches *sketches, struct mp_error *error)
{
    uint64_t *origins = sketches->origins[kind] =
        mp_new_array(fit->bundles->count, sizeof *origins);
    if (!origins)
        return mp_fail_allocation(error);
    if (!planning_may_go_on(fit->planning, error) ||
        !sketch_origins(fit->planning, timeline, fit->bundles, kind, origins, error))
        return false;
    if (kind != SKETCH_LISTED)
        bundle_fit_offer(fit, origins, "auto");
    return true;
}

static bool fit_like(struct bundle_fit *fit, const uint64_t *origins, struct mp_error *error)
{
    for (uint32_t b = 0; b < fit->bundles->count; b++)
        fit->order[b] = (struct sort_item){origins[b], b};
    sort_items(fit->order, fit->bundles->count);
    return bundle_fit_pass(fit, "auto", error);
}

static bool fit_classic(struct bundle_fit *fit, const struct mp_problem *outlines,
                        enum classic_order order, struct mp_error *error)
{
    classic_sort(outlines, order, fit->order);
    return bundle_fit_pass(fit, classic_name(order), error);
}

/* First-fit gains much on a sketch, but not enough on one that is far behind another. */
static bool is_promising(const struct bundle_fit *fit, const struct sketches *sketches, size_t kind)
{
    uint64_t peak = bundles_peak(fit->bundles, sketches->origins[kind]);
    for (size_t other = 0; other < SKETCH_LISTED; other++)
        if (sketches->origins[other] &&
            peak / 2 > bundles_peak(fit->bundles, sketches->origins[other]))
            return false;
    return true;
}

static void sketches_clear(struct sketches *sketches)
{
    for (size_t kind = 0; kind < MP_COUNT_OF(sketches->origins); kind++)
        free(sketches->origins[kind]);
}

static bool fit_automatically(struct bundle_fit *fit, const struct timeline *timeline,
                              const struct mp_problem *outlines, struct mp_error *error)
{
    __attribute__((cleanup(sketches_clear))) struct sketches sketches = {0};
    bool concurrent = graph_is_concurrent(timeline->graph);
    /* First-fit is quadratic here, so a time limit needs a plan to fall back on. */
    if (concurrent && (!draw(fit, timeline, SKETCH_BANDED, &sketches, error) ||
                       !draw(fit, timeline, SKETCH_WIDENED, &sketches, error)))
        return false;
    /* As for buffers, it is never worse than "best" where that is cheap. */
    bool small = outlines->count <= SMALL_GRAPH_BUNDLES;
    for (int k = 0; k < CLASSIC_ORDERS; k++)
        if ((k == COMPACT || small) && !planning_is_settled(fit->planning) &&
            !fit_classic(fit, outlines, (enum classic_order)k, error))
            return false;
    if ((small || !concurrent) && bundle_fit_has_budget(fit, FIT_BUDGET) &&
        !draw(fit, timeline, SKETCH_LISTED, &sketches, error))
        return false;
    for (size_t kind = 0; kind < MP_COUNT_OF(sketches.origins); kind++)
        if (sketches.origins[kind] && bundle_fit_has_budget(fit, FIT_BUDGET) &&
            (small || is_promising(fit, &sketches, kind)) &&
            !fit_like(fit, sketches.origins[kind], error))
            return false;
    if (!concurrent)
        return bundle_fit_improve(fit, error);
    if (bundle_fit_has_budget(fit, FIT_BUDGET) &&
        !(small ? bundle_fit_improve(fit, error) : bundle_fit_turn_over(fit, error)))
        return false;
    return repair_plan(fit, timeline, error);
}

static bool fit_by_strategy(struct bundle_fit *fit, const struct timeline *timeline,
                            const struct mp_problem *outlines, struct mp_error *error)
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
