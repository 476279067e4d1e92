/*
 * Most buffers of a long trace are short-lived, and small beside the room that is left while they
 * live. The others are its core, which is far quicker to plan. The rest then go around it.
 */
#pragma once

#include "daemon/planner/shared/planning.h"

/* The skyline passes, with the core, if it is small, tried after the first few. Takes no pins. */
bool plan_skylines_and_core(struct planning *planning, struct mp_error *error);
