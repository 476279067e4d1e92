/* Which track's band of addresses should lie on which. */
#pragma once

#include "daemon/planner/graph/timeline.h"
#include "daemon/planner/shared/cutoff.h"

/*
 * `tracks` lists each one's steps, and `loads` has the live bytes for each item of those lists.
 * Fills `order` with the tracks from the bottom up. False when out of memory.
 */
bool order_bands(const struct timeline *timeline, const struct mp_lists *tracks,
                 const uint64_t *loads, struct cutoff cutoff, uint32_t *order);
