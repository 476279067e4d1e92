/* The ways to place bundles. Each offers its plans to a planning of the timeline's lifetimes. */
#pragma once

#include "daemon/planner/graph/bundles.h"
#include "daemon/planner/shared/planning.h"

/* Plans bundles_as_problem with the full planner. Valid when ops run one at a time, or for "basic".
 */
bool plan_outlines(struct planning *planning, const struct timeline *timeline,
                   const struct bundles *bundles, struct mp_error *error);
/* First-fit by the bundles' true shapes, in the strategy's orders. */
bool plan_shapes(struct planning *planning, const struct timeline *timeline,
                 const struct bundles *bundles, struct mp_error *error);

/* Plans what bundles_as_problem made. The plan has an offset for each bundle. */
bool plan_origins(const struct timeline *timeline, const struct bundles *bundles,
                  const struct mp_problem *problem, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error);
