/* Finds the heaviest set of nodes that no arc leads out of, as a minimum cut. */
#pragma once

#include "daemon/planner/shared/cutoff.h"
#include "proto/lists.h"

/*
 * `arcs` has a list of successors per node; the positive weights add up to at most 2^63 - 1. The
 * set is always closed, and the heaviest unless a fixed amount of work or the time runs out. False
 * when out of memory.
 */
bool closure_find(const struct mp_lists *arcs, const int64_t *weights, struct cutoff cutoff,
                  bool *chosen);
