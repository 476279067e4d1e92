/* Pools for a plain problem, whose buffers are the chooser's items. */
#pragma once

#include "daemon/planner/shared/plan.h"
#include "daemon/planner/shared/pooling.h"

bool plan_plain_pools(const struct mp_problem *problem, const struct pooling *pooling,
                      const struct planner_options *options, struct plan *plan,
                      struct mp_error *error);
