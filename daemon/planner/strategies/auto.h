/* The default strategy: cheap passes first, ending at the bound or within the capacity. */
#pragma once

#include "daemon/planner/shared/planning.h"

/* Up to this many buffers and gaps, "auto" also tries "best", and so is never worse than it. */
#define AUTO_TRIES_BEST_UP_TO 5000

bool plan_auto(struct planning *planning, struct mp_error *error);
