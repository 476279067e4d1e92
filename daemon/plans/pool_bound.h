/* A lower bound on the sum of the pools' peaks, for a given choice of pools, without search. */
#pragma once

#include "daemon/planner/planner.h"

/* Both read the plan's pools and their peaks, and set its bound. */
bool pool_bound(const struct mp_problem *problem, struct plan *plan, struct mp_error *error);
bool pool_graph_bound(const struct graph *graph, struct plan *plan, struct mp_error *error);
