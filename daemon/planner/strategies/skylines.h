/* Skyline passes with one priority after another, until the planning is settled. */
#pragma once

#include "daemon/planner/shared/planning.h"

bool plan_skylines(struct planning *planning, struct mp_error *error);

/* The same in two stages. The priorities that most often settle a problem come first. */
bool plan_first_skylines(struct planning *planning, struct mp_error *error);
bool plan_later_skylines(struct planning *planning, struct mp_error *error);

/* On a huge problem the last bytes cost more than they are worth, unless a limit asks for them. */
bool is_in_haste(const struct planning *planning);
bool is_near_enough(const struct planning *planning);
/* Stops after one pass and its top layer, or after two, if they end near the bound. */
bool plan_skylines_hastily(struct planning *planning, struct mp_error *error);
