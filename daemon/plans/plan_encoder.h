/* Encodes a plan and gives it its id. That takes time in proportion to the problem. */
#pragma once

#include "daemon/planner/planner.h"
#include "daemon/plans/encoded_plan.h"

struct graph;

/*
 * Both fill an all-zero plan. The caller clears its `wire`, after a failure too. `pooling` is read
 * only if the plan has pools.
 */
bool encode_plan(struct encoded_plan *encoded, const struct mp_problem *problem,
                 const struct pooling *pooling, const struct plan *plan, struct mp_error *error);
bool encode_graph_plan(struct encoded_plan *encoded, const struct graph *graph,
                       const uint32_t *sequence, const struct pooling *pooling,
                       const struct plan *plan, struct mp_error *error);
/* Refuses, before a long search, a graph whose plan would be too large even with all offsets 0. */
bool graph_plan_may_fit(const struct graph *graph, struct mp_error *error);
