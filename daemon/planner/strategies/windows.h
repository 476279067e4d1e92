/* The strategies, for a problem whose gaps have windows. */
#pragma once

#include "daemon/planner/shared/parts.h"
#include "daemon/planner/shared/planning.h"

typedef bool plain_planner(const struct mp_problem *problem, const struct planner_options *options,
                           struct plan *plan, struct mp_error *error);

/*
 * `planning` is for the parts. Every strategy has `plan_plain` plan the buffers as if they were
 * live in those gaps. The default then goes on to use the room that the windows leave.
 */
bool plan_windows(struct planning *planning, const struct parts *parts, bool is_default,
                  plain_planner *plan_plain, struct mp_error *error);
