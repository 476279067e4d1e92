#include "daemon/planner/strategies/windows.h"

#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/window_fit.h"
#include "daemon/planner/strategies/auto.h"
#include "daemon/planner/strategies/window_search.h"
#include "proto/array.h"

#include <string.h>

enum {
    FIT_WORK = 200000000,
    FIT_WORK_PER_PIECE = 200,
};

/* Offers the plans of a problem with the same buffers. */
struct relay {
    struct plan_watcher watcher;
    struct planning *planning;
    const struct parts *parts;
};

static void offer_plan(struct plan_watcher *self, const struct plan *plan, const uint32_t *sequence)
{
    (void)sequence;
    const struct relay *relay = (struct relay *)self;
    uint64_t *trial = relay->planning->trial;
    memcpy(trial, plan->offsets, relay->parts->whole->count * sizeof *trial);
    parts_place_windows(relay->parts, trial);
    planning_offer(relay->planning, plan->strategy);
}

/* `solid` has room for the buffers and their gaps, and gets only the gaps without a window. */
static void close_windows(struct mp_problem *solid, const struct mp_problem *problem)
{
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        size_t first = solid->gap_count;
        for (size_t k = buffer->first_gap; k < buffer->first_gap + buffer->gap_count; k++)
            if (!mp_has_window(&problem->gaps[k]))
                solid->gaps[solid->gap_count++] = problem->gaps[k];
        solid->buffers[i] = *buffer;
        solid->buffers[i].first_gap = (uint32_t)first;
        solid->buffers[i].gap_count = (uint32_t)(solid->gap_count - first);
    }
}

/* That problem is a harder one: its plans count, but not its bounds, misfits or colliding pins. */
static bool plan_as_live(struct planning *planning, const struct parts *parts, bool is_default,
                         plain_planner *plan_plain, struct mp_error *error)
{
    const struct mp_problem *problem = parts->whole;
    MP_AUTO_FREE struct mp_buffer *buffers = mp_new_array(problem->count, sizeof *buffers);
    MP_AUTO_FREE struct mp_gap *gaps =
        mp_new_array(problem->gap_count - problem->window_count, sizeof *gaps);
    if (!buffers || !gaps)
        return mp_fail_allocation(error);
    struct mp_problem solid = {buffers, problem->count, .gaps = gaps, .ids = problem->ids};
    close_windows(&solid, problem);

    struct relay relay = {{offer_plan}, planning, parts};
    struct planner_options options = planning_nested_options(planning);
    options.watcher = &relay.watcher;
    if (!is_default)
        options.capacity = MP_NONE;
    else if (options.time_limit_ms != MP_NONE)
        options.time_limit_ms /= 2;
    struct plan plan;
    if (plan_plain(&solid, &options, &plan, error)) {
        offer_plan(&relay.watcher, &plan, NULL);
        free(plan.offsets);
    } else if (error->code == MP_NO_MEMORY) {
        return false;
    }
    return planning_may_go_on(planning, error);
}

/* A time limit waits for the first plan. */
static bool is_awaited(const struct planning *planning)
{
    return planning->deadline_ms != MP_NONE && planning->peak == MP_NONE;
}

/* CLASSIC_ORDERS stands for the order of the best plan's offsets, in which buffers only sink. */
static bool fit(struct planning *planning, const struct parts *parts, enum classic_order order,
                struct mp_error *error)
{
    if (planning->peak != MP_NONE && planning_is_settled(planning))
        return true;
    size_t count = parts->whole->count;
    MP_AUTO_FREE struct sort_item *items = mp_new_array(2 * count, sizeof *items);
    if (!items)
        return mp_fail_allocation(error);
    if (order == CLASSIC_ORDERS) {
        for (uint32_t i = 0; i < count; i++)
            items[i] = (struct sort_item){planning->best[i], i};
        sort_items(items, count);
    } else {
        classic_sort(parts->whole, order, items);
    }
    uint64_t budget = FIT_WORK_PER_PIECE * (uint64_t)planning->sections.piece_count;
    if (!is_awaited(planning))
        budget += (uint64_t)FIT_WORK >> planning->options->thrift;
    const char *name = order == CLASSIC_ORDERS ? planning->winner : classic_name(order);
    return window_fit_plan(planning, parts, items, name, budget, error);
}

static bool fit_in_other_orders(struct planning *planning, const struct parts *parts,
                                struct mp_error *error)
{
    for (int order = 0; parts->all.count <= AUTO_TRIES_BEST_UP_TO && order < CLASSIC_ORDERS;
         order++)
        if (order != COMPACT && !fit(planning, parts, (enum classic_order)order, error))
            return false;
    return true;
}

bool plan_windows(struct planning *planning, const struct parts *parts, bool is_default,
                  plain_planner *plan_plain, struct mp_error *error)
{
    if (!is_default)
        return plan_as_live(planning, parts, false, plan_plain, error) &&
               (planning->peak != MP_NONE || fit(planning, parts, COMPACT, error));
    if (is_awaited(planning) && !fit(planning, parts, COMPACT, error))
        return false;
    return fit(planning, parts, COMPACT, error) && fit_in_other_orders(planning, parts, error) &&
           (planning_is_settled(planning) ||
            plan_as_live(planning, parts, true, plan_plain, error)) &&
           fit(planning, parts, CLASSIC_ORDERS, error) && search_windows(planning, parts, error);
}
