/*
 * Fills the pools in turn by first-fit, for a concurrent order. Its conflicts are too many to list
 * as moments, so a choice that is made from moments alone may be far from packing.
 */
#pragma once

#include "daemon/planner/pools/graph_items.h"

/*
 * The plan has a pool and an offset per part, and no bound on the spill. A miss is MP_UNDECIDED.
 * Given a `rival`, under any order, only largest-first is tried, and it misses unless it spills
 * less. The options must have a watcher.
 */
bool graph_fill(const struct graph_items *items, const struct timeline *timeline,
                const struct planner_options *options, const struct plan *rival, struct plan *plan,
                struct mp_error *error);
