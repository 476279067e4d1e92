#include "client/lib/plans/plan.h"

#include "proto/array.h"

/* `count` indexes below `limit`, or NULL. If `optional`, any may be MP_NO_HEIR. */
static uint32_t *read_indexes(msgpack_object_bin bytes, size_t count, size_t limit, bool optional)
{
    uint32_t *indexes = mp_read_words(bytes, count);
    for (size_t i = 0; indexes && i < count; i++) {
        if (indexes[i] >= limit && !(optional && indexes[i] == MP_NO_HEIR)) {
            free(indexes);
            return NULL;
        }
    }
    return indexes;
}

static bool read_op_ids(struct mp_names *ids, const msgpack_object_array *array)
{
    struct mp_error ignored;
    msgpack_object_str id;
    for (size_t i = 0; i < array->size; i++)
        if (!mp_read_value(&array->ptr[i], MP_TEXT, &id) ||
            !mp_names_add(ids, id.ptr, id.size, &ignored))
            return false;
    return true;
}

static bool read_order(enum mp_order *order, msgpack_object_str name)
{
    for (*order = 0; *order < MP_ORDERS; ++*order)
        if (mp_text_is(name, mp_order_names[*order]))
            return true;
    return false;
}

bool mp_plan_graph_read(struct mp_plan_graph *graph, const msgpack_object *reply, size_t buffers)
{
    struct mp_error ignored;
    msgpack_object_str order;
    msgpack_object_bin sequence, bases, heirs;
    const msgpack_object_array *ids, *inputs, *outputs, *workspaces, *predecessors, *last_ops;
    const struct mp_field fields[] = {
        {"order", MP_TEXT, &order, MP_REQUIRED},
        {"ops", MP_ARRAY, &ids, MP_REQUIRED},
        {"sequence", MP_BYTES, &sequence, MP_REQUIRED},
        {"inputs", MP_ARRAY, &inputs, MP_REQUIRED},
        {"outputs", MP_ARRAY, &outputs, MP_REQUIRED},
        {"workspaces", MP_ARRAY, &workspaces, MP_REQUIRED},
        {"predecessors", MP_ARRAY, &predecessors, MP_REQUIRED},
        {"last_ops", MP_ARRAY, &last_ops, MP_REQUIRED},
        {"bases", MP_BYTES, &bases, MP_REQUIRED},
        {"heirs", MP_BYTES, &heirs, MP_REQUIRED},
        {0},
    };
    if (!mp_read_result(reply, "result", fields, &ignored))
        return false;
    size_t ops = graph->op_count = ids->size;
    graph->present = true;
    graph->sequence = read_indexes(sequence, ops, ops, false);
    graph->bases = read_indexes(bases, buffers, buffers, false);
    graph->heirs = read_indexes(heirs, buffers, buffers, true);
    return graph->sequence && graph->bases && graph->heirs && read_order(&graph->order, order) &&
           read_op_ids(&graph->op_ids, ids) &&
           mp_read_lists(inputs, ops, buffers, &graph->inputs) &&
           mp_read_lists(outputs, ops, buffers, &graph->outputs) &&
           mp_read_lists(workspaces, ops, buffers, &graph->workspaces) &&
           mp_read_lists(predecessors, ops, ops, &graph->predecessors) &&
           mp_read_lists(last_ops, buffers, ops, &graph->last_ops);
}

void mp_plan_graph_clear(struct mp_plan_graph *graph)
{
    mp_names_clear(&graph->op_ids);
    mp_lists_clear(&graph->inputs);
    mp_lists_clear(&graph->outputs);
    mp_lists_clear(&graph->workspaces);
    mp_lists_clear(&graph->predecessors);
    mp_lists_clear(&graph->last_ops);
    free(graph->sequence);
    free(graph->bases);
    free(graph->heirs);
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
