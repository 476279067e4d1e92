/* Improves on the best plan so far by running lanes side by side, in rounds of counted work. */
#pragma once

#include "daemon/planner/shared/planning.h"

/* Needs a first plan. Ends when the planning is settled, or the budget or the time is spent. */
bool plan_by_race(struct planning *planning, struct mp_error *error);
/* False if the problem is so dense that the race has only reweightings, which are skyline passes.
 */
bool race_can_search(const struct planning *planning);
