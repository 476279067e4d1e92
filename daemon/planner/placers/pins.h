/* Whether a problem's pins can be kept at all. */
#pragma once

#include "daemon/planner/shared/planning.h"

/* Fails with MP_INVALID on a pin that is unaligned, or on two that collide. */
bool pins_check(const struct planning *planning, struct mp_error *error);
