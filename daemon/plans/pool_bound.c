/* A pool's bound is that of the whole problem, with the other pools' buffers made empty. */
#include "daemon/plans/pool_bound.h"

#include "proto/array.h"

bool pool_bound(const struct mp_problem *problem, struct plan *plan, struct mp_error *error)
{
    MP_AUTO_FREE struct mp_buffer *buffers = mp_new_array(problem->count, sizeof *buffers);
    if (!buffers)
        return mp_fail_allocation(error);
    struct mp_problem part = *problem;
    part.buffers = buffers;
    plan->bound = 0;
    for (size_t pool = 0; pool < MP_MAX_POOLS; pool++) {
        if (plan->pool_peaks[pool] == 0)
            continue;
        for (size_t i = 0; i < problem->count; i++) {
            buffers[i] = problem->buffers[i];
            /* The pins may be the very offsets that are under test. */
            buffers[i].pin = MP_NONE;
            if (plan->pools[i] != pool)
                buffers[i].size = 0;
        }
        uint64_t bound;
        if (!planner_bound(&part, &bound, error))
            return false;
        plan->bound += bound;
    }
    return true;
}

bool pool_graph_bound(const struct graph *graph, struct plan *plan, struct mp_error *error)
{
    MP_AUTO_FREE struct graph_buffer *buffers = mp_new_array(graph->buffer_count, sizeof *buffers);
    if (!buffers)
        return mp_fail_allocation(error);
    struct graph part = *graph;
    part.buffers = buffers;
    plan->bound = 0;
    for (size_t pool = 0; pool < MP_MAX_POOLS; pool++) {
        if (plan->pool_peaks[pool] == 0)
            continue;
        for (size_t i = 0; i < graph->buffer_count; i++) {
            buffers[i] = graph->buffers[i];
            if (plan->pools[i] != pool) {
                buffers[i].size = buffers[i].view_offset = buffers[i].base_offset = 0;
                buffers[i].alignment = 1;
            }
        }
        uint64_t bound;
        if (!plan_graph_bound(&part, &bound, error))
            return false;
        plan->bound += bound;
    }
    return true;
}
