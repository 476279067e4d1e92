/* Tries every choice of pools for a problem with few free items. */
#pragma once

#include "daemon/planner/pools/choosing.h"

/*
 * Offers what beats the best plan. `*is_proved` says that nothing better is left, or without a best
 * plan that there is none.
 */
bool exhaust_choices(struct choosing *choosing, bool *is_proved, struct mp_error *error);
