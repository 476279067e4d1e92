/* A graph's plan as replies carry it, with all that clients need to run it. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* Writes keys and values of a map, and returns how many pairs. Check the writer's `failed`. */
unsigned graph_put_plan(struct mp_writer *writer, const struct graph *graph,
                        const uint32_t *sequence, const uint8_t *pools, const uint64_t *offsets);
