/* The strategies by name, and running one on a problem. */
#pragma once

#include "daemon/planner/shared/plan.h"

/* Their names in turn, then NULL. */
const char *strategy_name(size_t index);
/* Gives the static name of a strategy, or of the default for NULL. Fails on an unknown one. */
bool strategy_find(const char *name, const char **known, struct mp_error *error);

/* Plans with the strategy that the options name. Plans have an offset for each part (parts.h). */
bool strategy_plan(const struct mp_problem *problem, const struct planner_options *options,
                   struct plan *plan, struct mp_error *error);
