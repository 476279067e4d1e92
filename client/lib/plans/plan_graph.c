#include "client/lib/plans/plan_graph.h"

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
