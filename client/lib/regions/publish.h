/* Tethers, by which a published region stays valid in a forked child. */
#pragma once

#include "client/lib/regions/region.h"

/* Writes the call. Its descriptor will be `landing`'s lifeline. See `tethers_expected`. */
void mp_begin_tether(const memplan_region *region, struct mp_call *call,
                     struct mp_descriptors *landing);
/* After the reply: from now on a child inherits the region's mapping and that lifeline. */
bool mp_adopt_tether(memplan_region *region, struct mp_descriptors *landing,
                     struct mp_error *error);
