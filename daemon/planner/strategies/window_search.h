/* The search for buffers with windows. */
#pragma once

#include "daemon/planner/shared/parts.h"
#include "daemon/planner/shared/planning.h"

/* `planning` is for the parts, and has a plan. Does nothing if too many pairs of them meet. */
bool search_windows(struct planning *planning, const struct parts *parts, struct mp_error *error);
