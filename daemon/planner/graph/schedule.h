/* Picks the sequence of ops for the order "best". */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/shared/cutoff.h"

/*
 * Fills `sequence` with the ops in an order that keeps few bytes live: graph->sequence unless it
 * finds a better one. `bound` holds for every order. At the cutoff it gives the
 * best so far.
 */
bool schedule_best(const struct graph *graph, struct cutoff cutoff, uint32_t *sequence,
                   uint64_t *bound, struct mp_error *error);
