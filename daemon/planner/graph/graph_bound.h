/* A lower bound on the peak of every plan for one timeline. */
#pragma once

#include "daemon/planner/graph/timeline.h"
#include "daemon/planner/shared/cutoff.h"

/* A buffer for each of the graph's, empty unless it takes bytes, with its lifetime in the sequence.
 */
bool lifetimes_as_problem(const struct timeline *timeline, struct mp_problem *problem,
                          struct mp_error *error);

/* Fails with MP_NO_FIT, and names the cause, if the bound exceeds the capacity. The cutoff can only
 * weaken it. */
bool graph_bound(const struct timeline *timeline, uint64_t capacity, struct cutoff cutoff,
                 uint64_t *bound, struct mp_error *error);

/* Whether the bases' lifetimes say all that there is to say, so that a proof about them holds. */
bool lifetimes_are_exact(const struct timeline *timeline);

/* For a concurrent order: marks a set of bases of which no two can share a byte, as heavy as it can
 * find by the cutoff. */
bool graph_find_conflicts(const struct timeline *timeline, struct cutoff cutoff, bool *conflicts,
                          struct mp_error *error);
