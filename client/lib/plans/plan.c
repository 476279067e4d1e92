#include "client/lib/plans/plan.h"

#include <stdlib.h>
#include <string.h>

memplan_plan *memplan_plan_copy(const memplan_plan *plan)
{
    memplan_plan *shared = (memplan_plan *)plan;
    if (shared)
        atomic_fetch_add(&shared->references, 1);
    return shared;
}

static void free_index(struct mp_name_index *index)
{
    if (index)
        mp_name_index_clear(index);
    free(index);
}

void memplan_plan_free(memplan_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    free_index(plan->index);
    free_index(plan->graph.op_index);
    mp_plan_graph_clear(&plan->graph);
    mp_writer_clear(&plan->sent_graph);
    mp_writer_clear(&plan->reply);
    free(plan->pooled);
    free(plan->strategy);
    free(plan->offsets);
    mp_problem_clear(&plan->problem);
    free(plan);
}

uint64_t memplan_plan_peak(const memplan_plan *plan)
{
    return plan ? plan->peak : MEMPLAN_NONE;
}

uint64_t memplan_plan_bound(const memplan_plan *plan)
{
    return plan ? plan->bound : MEMPLAN_NONE;
}

bool memplan_plan_is_optimal(const memplan_plan *plan)
{
    return plan && plan->optimal;
}

const char *memplan_plan_strategy(const memplan_plan *plan)
{
    return plan ? plan->strategy : NULL;
}

size_t memplan_plan_buffer_count(const memplan_plan *plan)
{
    return plan ? plan->problem.count : 0;
}

/* Threads race to build it and the first wins: a lock could be left held in a forked child. */
static const struct mp_name_index *index_of(_Atomic(struct mp_name_index *) *slot,
                                            const struct mp_names *ids)
{
    struct mp_name_index *winner = *slot;
    if (winner)
        return winner;
    struct mp_error ignored;
    struct mp_name_index *index = calloc(1, sizeof *index);
    if (index && mp_name_index_build(index, ids, "id", &ignored) &&
        atomic_compare_exchange_strong(slot, &winner, index))
        return index;
    free_index(index);
    return winner;
}

static size_t find(_Atomic(struct mp_name_index *) *slot, const struct mp_names *ids,
                   const char *id)
{
    const struct mp_name_index *index = index_of(slot, ids);
    if (index)
        return mp_name_index_find(index, ids, id, strlen(id));
    /* Without memory for the index, the answer is slow but still right. */
    for (size_t i = 0; i < ids->count; i++)
        if (strcmp(mp_name(ids, i), id) == 0)
            return i;
    return MEMPLAN_NO_INDEX;
}

size_t memplan_plan_find(const memplan_plan *plan, const char *id)
{
    memplan_plan *shared = (memplan_plan *)plan;
    return plan && id ? find(&shared->index, &plan->problem.ids, id) : MEMPLAN_NO_INDEX;
}

size_t memplan_plan_find_op(const memplan_plan *plan, const char *id)
{
    memplan_plan *shared = (memplan_plan *)plan;
    return plan && id ? find(&shared->graph.op_index, &plan->graph.op_ids, id) : MEMPLAN_NO_INDEX;
}

const char *memplan_plan_id(const memplan_plan *plan, size_t index)
{
    return index < memplan_plan_buffer_count(plan) ? mp_name(&plan->problem.ids, index) : NULL;
}

uint64_t memplan_plan_size(const memplan_plan *plan, size_t index)
{
    return index < memplan_plan_buffer_count(plan) ? plan->problem.buffers[index].size
                                                   : MEMPLAN_NONE;
}

uint64_t memplan_plan_offset(const memplan_plan *plan, size_t index)
{
    return index < memplan_plan_buffer_count(plan) ? plan->offsets[index] : MEMPLAN_NONE;
}

uint64_t memplan_plan_lower(const memplan_plan *plan, size_t index)
{
    return index < memplan_plan_buffer_count(plan) ? plan->problem.buffers[index].lower
                                                   : MEMPLAN_NONE;
}

uint64_t memplan_plan_upper(const memplan_plan *plan, size_t index)
{
    return index < memplan_plan_buffer_count(plan) ? plan->problem.buffers[index].upper
                                                   : MEMPLAN_NONE;
}

static const struct mp_plan_graph *graph_of(const memplan_plan *plan)
{
    static const struct mp_plan_graph none;
    return plan ? &plan->graph : &none;
}

static memplan_indexes list_at(const struct mp_lists *lists, size_t index)
{
    struct mp_list list = index < lists->count ? mp_list_at(lists, index) : (struct mp_list){0};
    return (memplan_indexes){list.items, list.count};
}

bool memplan_plan_is_graph(const memplan_plan *plan)
{
    return graph_of(plan)->present;
}

memplan_order memplan_plan_order(const memplan_plan *plan)
{
    return (memplan_order)graph_of(plan)->order;
}

size_t memplan_plan_op_count(const memplan_plan *plan)
{
    return graph_of(plan)->op_count;
}

memplan_indexes memplan_plan_sequence(const memplan_plan *plan)
{
    return (memplan_indexes){graph_of(plan)->sequence, graph_of(plan)->op_count};
}

const char *memplan_plan_op_id(const memplan_plan *plan, size_t op)
{
    return op < graph_of(plan)->op_count ? mp_name(&plan->graph.op_ids, op) : NULL;
}

memplan_indexes memplan_plan_inputs(const memplan_plan *plan, size_t op)
{
    return list_at(&graph_of(plan)->inputs, op);
}

memplan_indexes memplan_plan_outputs(const memplan_plan *plan, size_t op)
{
    return list_at(&graph_of(plan)->outputs, op);
}

memplan_indexes memplan_plan_workspaces(const memplan_plan *plan, size_t op)
{
    return list_at(&graph_of(plan)->workspaces, op);
}

memplan_indexes memplan_plan_predecessors(const memplan_plan *plan, size_t op)
{
    return list_at(&graph_of(plan)->predecessors, op);
}

memplan_indexes memplan_plan_last_ops(const memplan_plan *plan, size_t index)
{
    return list_at(&graph_of(plan)->last_ops, index);
}

size_t memplan_plan_references(const memplan_plan *plan, size_t index)
{
    if (index >= graph_of(plan)->last_ops.count)
        return 0;
    size_t count = memplan_plan_last_ops(plan, index).count;
    return count > 0 ? count : 1;
}

size_t memplan_plan_base(const memplan_plan *plan, size_t index)
{
    if (index >= memplan_plan_buffer_count(plan))
        return MEMPLAN_NO_INDEX;
    return plan->graph.present ? plan->graph.bases[index] : index;
}

size_t memplan_plan_heir(const memplan_plan *plan, size_t index)
{
    if (index >= graph_of(plan)->last_ops.count || plan->graph.heirs[index] == MP_NO_HEIR)
        return MEMPLAN_NO_INDEX;
    return plan->graph.heirs[index];
}
