/* Lowers a plan for a concurrent order by moving the bundles that stick out. */
#pragma once

#include "daemon/planner/graph/bundle_fit.h"

/* Starts from the fit's best plan, and goes on until settled, stuck, or out of work or time. */
bool repair_plan(struct bundle_fit *fit, const struct timeline *timeline, struct mp_error *error);
