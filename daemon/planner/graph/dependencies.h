/* Which ops wait for which. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* Sets `needs` and `sequence`. Fails on a cycle, and for "listed" on an op before one that it
 * needs. */
bool dependencies_resolve(struct graph *graph, struct mp_error *error);

/* For each op, its needs and under "streams" the op before it in its stream. Check `failed`. */
void dependencies_with_streams(const struct graph *graph, struct mp_lists *waits);
