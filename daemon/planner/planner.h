/*
 * The planner's entry points: pure functions from a checked problem (mp_problem_check) or graph
 * (graph_check) to a plan.
 */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/shared/plan.h"
#include "daemon/planner/shared/pooling.h"

/* The strategies' names in turn, then NULL. */
const char *planner_strategy_name(size_t index);

/*
 * Fails with MP_INVALID (an unknown strategy; pins that are unaligned or collide), MP_NO_FIT
 * (proved to exceed the capacity), MP_UNDECIDED (no fit found, or stopped before any plan) or
 * MP_NO_MEMORY.
 */
bool planner_plan(const struct mp_problem *problem, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error);

/*
 * As planner_plan, but also chooses each buffer's pool. The options' capacity is not used. A pin
 * without a pool is MP_INVALID, and so is more traffic than MP_MAX_NUMBER.
 */
bool plan_pools(const struct mp_problem *problem, const struct pooling *pooling,
                const struct planner_options *options, struct plan *plan, struct mp_error *error);

/* A lower bound on the peak of every plan, found without search. */
bool planner_bound(const struct mp_problem *problem, uint64_t *bound, struct mp_error *error);

/* As planner_plan. Fills `sequence` with the ops in the order that was planned for. */
bool plan_graph(const struct graph *graph, const struct planner_options *options,
                uint32_t *sequence, struct plan *plan, struct mp_error *error);

/*
 * As plan_pools. A view has its base's pool, and an external tensor MP_NO_POOL. Views or chains
 * that require different pools are MP_INVALID; an in-place pair that does is not used.
 */
bool plan_graph_pools(const struct graph *graph, const struct pooling *pooling,
                      const struct planner_options *options, uint32_t *sequence, struct plan *plan,
                      struct mp_error *error);

/* As planner_bound. */
bool plan_graph_bound(const struct graph *graph, uint64_t *bound, struct mp_error *error);
