/*
 * A skyline mostly wastes room high up, in the few sections that are nearly full. Only a small part
 * of the buffers lies that high, so they can be placed again many times for the price of one pass.
 */
#pragma once

#include "daemon/planner/shared/planning.h"

/* Tries to bring the best plan down to `goal`. Does nothing if there are pins. */
bool plan_top_layer(struct planning *planning, uint64_t goal, struct mp_error *error);
