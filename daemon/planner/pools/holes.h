/* Adds buffers to a pool that is packed already, each in the lowest hole within the capacity. */
#pragma once

#include "daemon/planner/pools/choosing.h"

/* Whether the items are single buffers, and the strategy leaves their offsets to us. */
bool holes_can_be_filled(const struct choosing *choosing);

/* Tries the candidates that have no pool, the largest first or else those of the most worth. */
bool fill_holes(const struct choosing *choosing, uint8_t pool, const uint32_t *candidates,
                size_t count, bool by_size, struct placement *placement, struct mp_error *error);
