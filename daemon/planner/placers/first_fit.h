/* Gives each buffer in turn the lowest aligned offset at which all of its pieces are clear. */
#pragma once

#include "daemon/planner/shared/planning.h"
#include "daemon/planner/shared/sort.h"

/*
 * `order` lists every buffer, and has room for as many again. Offers the plan under `name`, but
 * gives up as soon as it cannot be lower than the best so far.
 *
 * The budget is in ranges looked at, or MP_NONE. Once it is spent, each further buffer looks first
 * at samples of the space, so the plan stays sound but may be higher.
 */
bool first_fit_plan(struct planning *planning, struct sort_item *order, const char *name,
                    uint64_t budget, struct mp_error *error);
