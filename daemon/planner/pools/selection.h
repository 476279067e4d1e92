/* Selects the items of the most worth whose live bytes stay within a limit in every section. */
#pragma once

#include "daemon/planner/pools/choosing.h"

struct selection {
    uint8_t pool;
    const uint32_t *candidates;
    size_t count;
    const uint64_t *limits; /* per section */
    uint64_t budget;        /* for improving on the greedy passes */
};

/* Sets each candidate's entry of `pools` to the pool or MP_NO_POOL. What they hold is a hint. */
bool select_items(const struct choosing *choosing, const struct selection *selection,
                  uint8_t *pools, struct mp_error *error);
