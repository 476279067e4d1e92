/* Checks the sequence and each offset on its own, and then has verify_sharing.c do the rest. */
#include "daemon/planner/graph/verify_graph.h"

#include "daemon/planner/graph/verify_parts.h"
#include "proto/array.h"
#include "proto/limits.h"
#include "proto/numbers.h"

static bool check_sequence(struct placement *placement, const uint32_t *sequence)
{
    const struct graph *graph = placement->graph;
    for (uint32_t i = 0; i < graph->op_count; i++) {
        uint32_t op = sequence[i];
        if (op >= graph->op_count || placement->steps[op] != 0)
            return mp_fail(placement->error, MP_MISPLACED, "the sequence must hold every op once");
        if (graph->order != MP_BEST && op != graph->sequence[i])
            return mp_fail(placement->error, MP_MISPLACED,
                           "the sequence moves op %s, which only the order \"best\" allows",
                           graph_quote_op(graph, op).text);
        placement->steps[op] = i + 1;
    }
    for (uint32_t op = 0; op < graph->op_count; op++)
        MP_FOR_LIST (earlier, &graph->needs, op)
            if (!check_follows(placement, earlier, op))
                return false;
    return true;
}

static bool check_offset(const struct placement *placement, size_t index)
{
    const struct graph *graph = placement->graph;
    const struct graph_buffer *buffer = &graph->buffers[index];
    uint64_t offset = placement->offsets[index];
    const char *fault = NULL;
    if (graph->buffers[buffer->base].kind == MP_EXTERNAL)
        fault = offset == MP_NONE ? NULL : "is external, but has an offset";
    else if (offset == MP_NONE)
        fault = "has no offset";
    else if (offset > MP_MAX_NUMBER - buffer->size)
        fault = "has an offset that overflows with its size; the limit is 2^63 - 1";
    else if (offset % buffer->alignment != 0)
        fault = "has an offset that is not a multiple of its alignment";
    else if (pool_of(placement, index) != pool_of(placement, buffer->base))
        fault = "is a view, but does not lie in the pool of its base";
    else if (buffer->view_of != GRAPH_NONE &&
             offset != placement->offsets[buffer->view_of] + buffer->view_offset)
        fault = "is a view, but does not lie at its view_offset";
    return !fault || mp_fail_at(placement->error, MP_MISPLACED, index, "buffer %s %s",
                                graph_quote(graph, index).text, fault);
}

static bool check_chains(const struct placement *placement)
{
    const struct graph *graph = placement->graph;
    for (size_t i = 0; i < graph->chains.count; i++) {
        struct mp_list chain = mp_list_at(&graph->chains, i);
        for (size_t k = 1; k < chain.count; k++)
            if (placement->offsets[chain.items[k - 1]] == MP_NONE ||
                pool_of(placement, chain.items[k]) != pool_of(placement, chain.items[k - 1]) ||
                placement->offsets[chain.items[k]] != end_of(placement, chain.items[k - 1]))
                return mp_fail_at(placement->error, MP_MISPLACED, chain.items[k],
                                  "tensor %s must start where %s ends%s, as they are contiguous",
                                  graph_quote(graph, chain.items[k]).text,
                                  graph_quote(graph, chain.items[k - 1]).text,
                                  placement->pools ? ", in the same pool" : "");
    }
    return true;
}

bool verify_graph_spread(const struct graph *graph, const uint32_t *sequence, const uint8_t *pools,
                         const uint64_t *offsets, uint64_t *peaks, struct mp_error *error)
{
    MP_AUTO_FREE uint32_t *steps = mp_new_array(graph->op_count, sizeof *steps);
    if (!steps)
        return mp_fail_allocation(error);
    struct placement placement = {graph, pools, offsets, steps, error};
    if (!check_sequence(&placement, sequence))
        return false;

    for (size_t i = 0; i < graph->buffer_count; i++) {
        if (!check_offset(&placement, i))
            return false;
        if (is_tenant(graph, i))
            peaks[pool_of(&placement, i)] =
                larger(peaks[pool_of(&placement, i)], end_of(&placement, i));
    }
    return check_chains(&placement) && verify_sharing(&placement);
}

bool verify_graph(const struct graph *graph, const uint32_t *sequence, const uint64_t *offsets,
                  uint64_t *peak, struct mp_error *error)
{
    *peak = 0;
    return verify_graph_spread(graph, sequence, NULL, offsets, peak, error);
}
