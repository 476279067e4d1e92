/* Tethers, by which a published region stays valid in a forked child. */
#pragma once

#include "client/lib/regions/region.h"

/* Writes the call. See `tethers_expected`. */
void mp_begin_tether(const memplan_region *region, struct mp_call *call);
/* After the reply: from now on a child inherits the region's mapping and the call's descriptor. */
bool mp_adopt_tether(memplan_region *region, struct mp_call *call, struct mp_error *error);
