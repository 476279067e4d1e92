/* Plans a graph whose sequence has been chosen. */
#pragma once

#include "daemon/planner/graph/timeline.h"
#include "daemon/planner/shared/plan.h"

/* The options name a strategy. The plan, and those that the watcher sees, place the bases only. */
bool plan_timeline(const struct timeline *timeline, const struct planner_options *options,
                   struct plan *plan, struct mp_error *error);

/* From the bases' offsets to every buffer's. `bases` may be `offsets`. */
void follow_bases(const struct graph *graph, const uint64_t *bases, uint64_t *offsets);
