/* The ways to place groups. Each offers its plans to a planning of the timeline's lifetimes. */
#pragma once

#include "daemon/planner/graph/groups.h"
#include "daemon/planner/planning.h"

/* A buffer per group, as large and as long-lived as all of its members together. */
bool groups_as_problem(const struct timeline *timeline, const struct groups *groups,
                       struct mp_problem *problem, struct mp_error *error);

/* Plans that problem with the full planner. Valid when ops run one at a time, or for "basic". */
bool plan_outlines(struct planning *planning, const struct timeline *timeline,
                   const struct groups *groups, struct mp_error *error);
/* First-fit by the groups' true shapes, in the strategy's orders. */
bool plan_shapes(struct planning *planning, const struct timeline *timeline,
                 const struct groups *groups, struct mp_error *error);
