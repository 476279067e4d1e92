#include "daemon/planner/strategies/strategies.h"

#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/pins.h"
#include "daemon/planner/strategies/auto.h"
#include "daemon/planner/strategies/windows.h"
#include "proto/array.h"

#include <stdio.h>
#include <string.h>

/* The default comes first. The first-fit orders are numbered on from the end of this table. */
static const struct {
    const char *name;
    bool (*run)(struct planning *planning, struct mp_error *error);
    bool names_winner;
} strategies[] = {
    {"auto", plan_auto, false},
    {"best", plan_best, true},
    {"basic", plan_basic, false},
};

#define FIRST_ORDER MP_COUNT_OF(strategies)

const char *strategy_name(size_t index)
{
    if (index < FIRST_ORDER)
        return strategies[index].name;
    if (index < FIRST_ORDER + CLASSIC_ORDERS)
        return classic_name((enum classic_order)(index - FIRST_ORDER));
    return NULL;
}

static bool find_index(const char *name, size_t *index, struct mp_error *error)
{
    char known[sizeof error->message / 2] = "";
    for (*index = 0; strategy_name(*index); ++*index) {
        if (!name || strcmp(name, strategy_name(*index)) == 0)
            return true;
        size_t length = strlen(known);
        (void)snprintf(known + length, sizeof known - length, "%s%s", length ? ", " : "",
                       strategy_name(*index));
    }
    return mp_fail(error, MP_INVALID, "unknown strategy %s; choose one of %s", mp_quote(name).text,
                   known);
}

static bool run_strategy(struct planning *planning, size_t strategy, struct mp_error *error)
{
    if (strategy < FIRST_ORDER)
        return strategies[strategy].run(planning, error);
    return plan_first_fit(planning, (enum classic_order)(strategy - FIRST_ORDER), error);
}

static bool make_plan(struct planning *planning, const struct parts *parts, size_t strategy,
                      struct plan *plan, struct mp_error *error)
{
    uint64_t capacity = planning->options->capacity;
    if (!pins_check(planning, error) || !bound_check_capacity(&planning->bound, planning->problem,
                                                              &planning->sections, capacity, error))
        return false;

    bool finished = parts->whole->window_count > 0
                        ? plan_windows(planning, parts, strategy == 0, strategy_plan, error)
                        : run_strategy(planning, strategy, error);
    bool names_winner = strategy < FIRST_ORDER && strategies[strategy].names_winner;
    return planning_conclude(planning, finished, strategy_name(strategy), names_winner, plan,
                             error);
}

bool strategy_find(const char *name, const char **known, struct mp_error *error)
{
    size_t index;
    bool found = find_index(name, &index, error);
    *known = strategy_name(index);
    return found;
}

bool strategy_plan(const struct mp_problem *problem, const struct planner_options *options,
                   struct plan *plan, struct mp_error *error)
{
    *plan = (struct plan){0};
    size_t strategy;
    if (!find_index(options->strategy, &strategy, error))
        return false;
    struct parts parts;
    struct planning planning = {0};
    bool planned = parts_build(&parts, problem, error) &&
                   planning_begin(&planning, &parts.all, options, error) &&
                   make_plan(&planning, &parts, strategy, plan, error);
    if (!planned)
        parts_blame_owner(&parts, error);
    planning_clear(&planning);
    parts_clear(&parts);
    return planned;
}
