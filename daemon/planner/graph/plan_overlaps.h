/* Lowers a plan by letting outputs overlap their inputs. */
#pragma once

#include "daemon/planner/graph/timeline.h"
#include "daemon/planner/shared/planning.h"

/* Starts from the best plan in a planning of the timeline's lifetimes, which uses no overlap. */
bool plan_overlaps(struct planning *planning, const struct timeline *timeline,
                   struct mp_error *error);
