/* A bound on the spill from the items of most traffic alone, which counts them whole. */
#pragma once

#include "daemon/planner/pools/choosing.h"

/* `required` has the bytes in each section that cannot leave the first pool. */
bool leaders_find_spill(const struct choosing *choosing, const uint64_t *required, uint64_t *spill,
                        struct mp_error *error);
