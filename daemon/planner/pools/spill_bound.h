/* A lower bound on the traffic outside the first pool. */
#pragma once

#include "daemon/planner/pools/choosing.h"

/* Sets the choosing's `spill_bound`. */
bool spill_bound_find(struct choosing *choosing, struct mp_error *error);
