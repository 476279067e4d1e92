/* Chooses a pool for each item, so that the least traffic leaves the fast ones, and packs them. */
#pragma once

#include "daemon/planner/pools/choice.h"

/* Fails as planner_plan. The plan, and those lent to the watcher, have a pool for each part. */
bool choose_pools(const struct pool_choice *choice, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error);
