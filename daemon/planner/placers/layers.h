/*
 * First-fit for crowds. The buffers are dealt into layers that each resemble the whole problem, and
 * these are stacked, so that a newcomer climbs past the buffers of one layer only.
 */
#pragma once

#include "daemon/planner/shared/planning.h"

/*
 * Offers a plan whose layers have about `crowd` buffers live at once, and sets `is_fair`. It does
 * neither if one layer would hold everything, or if the load cannot be dealt evenly.
 */
bool plan_layers(struct planning *planning, size_t crowd, bool *is_fair, struct mp_error *error);
