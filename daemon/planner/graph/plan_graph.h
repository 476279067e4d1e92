/* From a checked graph to a plan. */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/planner.h"

/* As planner_plan. Fills `sequence` with the ops in the order that was planned for. */
bool plan_graph(const struct graph *graph, const struct planner_options *options,
                uint32_t *sequence, struct plan *plan, struct mp_error *error);

/* As planner_bound. */
bool plan_graph_bound(const struct graph *graph, uint64_t *bound, struct mp_error *error);
