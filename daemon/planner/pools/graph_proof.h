/* What a graph's moments prove about its pools, without any packing. */
#pragma once

#include "daemon/planner/pools/graph_moments.h"

/*
 * Raises `spill_bound`, or fails with MP_NO_FIT. With the timeline of a concurrent
 * order, it also adds moments for the heaviest sets that may be live at once.
 */
bool graph_prove(const struct graph_items *items, const struct timeline *concurrent,
                 struct mp_problem *moments, const struct planner_options *options,
                 uint64_t *spill_bound, struct mp_error *error);
