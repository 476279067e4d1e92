/* Improves on the kept entrants of a contest by trading some for others. */
#pragma once

#include "daemon/planner/pools/contest.h"

/* The entrants are in order of their first section. Afterwards the room holds anything. */
bool anneal(struct contest *contest, uint64_t budget, struct cutoff cutoff, struct mp_error *error);
