/* Reads the protocol's `graph` map. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* Fills an all-zero graph and checks it. The caller clears it, after a failure too. */
bool graph_read(const msgpack_object *map, struct graph *graph, struct mp_error *error);
