/*
 * Fills the pools in turn by first-fit, for a concurrent order. Its conflicts are too many to list
 * as moments, so a choice that is made from moments alone may be far from packing.
 */
#pragma once

#include "daemon/planner/pools/graph_items.h"

/* The plan has a pool and an offset per part, and no bound on the spill. A miss is MP_UNDECIDED. */
bool graph_fill(const struct graph_items *items, const struct timeline *timeline,
                const struct planner_options *options, struct plan *plan, struct mp_error *error);
