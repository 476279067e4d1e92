/* What the daemon worked out about a graph. Ops and buffers are indexes. */
#pragma once

#include "client/lib/transport/call.h"
#include "proto/graph_terms.h"
#include "proto/lists.h"
#include "proto/names.h"

/* In `heirs`: nothing takes the buffer's bytes over. */
#define MP_NO_HEIR UINT32_MAX

/* All zero in the plan of a problem that is no graph. */
struct mp_plan_graph {
    bool present;
    enum mp_order order;
    size_t op_count;
    struct mp_names op_ids;
    uint32_t *sequence;                                        /* per position: the op */
    struct mp_lists inputs, outputs, workspaces, predecessors; /* per op */
    struct mp_lists last_ops;                                  /* per buffer */
    uint32_t *bases; /* per buffer: the outermost tensor that it lies in, or itself */
    uint32_t *heirs; /* per buffer: the base that takes over its bytes in place */
    _Atomic(struct mp_name_index *) op_index; /* built by the first search for an op */
};

/* Reads the analysis of a plan with `buffers` buffers. False if it is malformed or out of memory.
 */
bool mp_plan_graph_read(struct mp_plan_graph *graph, const msgpack_object *reply, size_t buffers);
void mp_plan_graph_clear(struct mp_plan_graph *graph);
