/* Checks a graph's placement in every run that its order allows. It shares no logic with the
 * placers. */
#pragma once

#include "daemon/planner/graph/graph.h"

/*
 * `offsets` (one per buffer; MP_NONE for the external) and `sequence` (op_count numbers) may be
 * anything at all. The sequence must be graph->sequence, or for "best" any that respects `needs`.
 * Fails with MP_MISPLACED, naming the buffers.
 */
bool verify_graph(const struct graph *graph, const uint32_t *sequence, const uint64_t *offsets,
                  uint64_t *peak, struct mp_error *error);

/*
 * The same where each buffer lies in a pool with addresses of its own. Views and chains must stay
 * within one. `peaks` has an entry for each pool that a buffer other than an external one is in,
 * and starts as zeros.
 */
bool verify_graph_spread(const struct graph *graph, const uint32_t *sequence, const uint8_t *pools,
                         const uint64_t *offsets, uint64_t *peaks, struct mp_error *error);
