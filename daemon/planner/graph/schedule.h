/* Picks the sequence of ops for the order "best". */
#pragma once

#include "daemon/planner/graph/graph.h"

#include <stdatomic.h>

/*
 * Fills `sequence` with the ops in an order that keeps few bytes live: graph->sequence unless it
 * finds a better one. `bound` holds for every order. When stopped (`stop` may be NULL) it gives the
 * best so far.
 */
bool schedule_best(const struct graph *graph, const atomic_bool *stop, uint32_t *sequence,
                   uint64_t *bound, struct mp_error *error);
