/* First-fit for buffers with windows: each gets the lowest offset at which all its parts are clear.
 */
#pragma once

#include "daemon/planner/shared/parts.h"
#include "daemon/planner/shared/planning.h"
#include "daemon/planner/shared/sort.h"

/*
 * `planning` is for the parts, and `order` lists the buffers. Offers the plan under `name`, but
 * gives up as soon as it cannot be lower than the best so far.
 *
 * The budget is in ranges looked at, and is shared out evenly. A buffer that has spent its share
 * looks only at samples of the space, so the plan stays sound but may be higher.
 */
bool window_fit_plan(struct planning *planning, const struct parts *parts,
                     const struct sort_item *order, const char *name, uint64_t budget,
                     struct mp_error *error);
