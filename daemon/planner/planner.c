#include "daemon/planner/planner.h"

#include "daemon/planner/pools/plain.h"
#include "daemon/planner/shared/bound.h"
#include "daemon/planner/shared/parts.h"
#include "daemon/planner/strategies/strategies.h"

const char *planner_strategy_name(size_t index)
{
    return strategy_name(index);
}

bool planner_plan(const struct mp_problem *problem, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error)
{
    return strategy_plan(problem, options, plan, error);
}

bool plan_pools(const struct mp_problem *problem, const struct pooling *pooling,
                const struct planner_options *options, struct plan *plan, struct mp_error *error)
{
    return plan_plain_pools(problem, pooling, options, plan, error);
}

bool planner_bound(const struct mp_problem *problem, uint64_t *bound, struct mp_error *error)
{
    struct parts parts;
    struct sections sections = {0};
    struct bound found = {0};
    bool known = parts_build(&parts, problem, error) &&
                 sections_build(&sections, &parts.all, error) &&
                 bound_find(&found, &parts.all, &sections, error);
    sections_clear(&sections);
    parts_clear(&parts);
    *bound = found.bytes;
    return known;
}
