/* From a graph as it was read to one that can be planned. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* Refuses a graph that makes no sense, naming the cause, and derives the rest of it. */
bool graph_check(struct graph *graph, struct mp_error *error);
