/* Writes a graph as the protocol has it. Defaults are left out. */
#include "client/lib/plans/graph_builder.h"

#include "proto/limits.h"

static void put_mention(struct mp_writer *writer, const struct mp_graph_draft *graph,
                        uint64_t mention)
{
    mp_put_text(writer, mp_name(&graph->mentions, (size_t)mention));
}

static void put_tensor(struct mp_writer *writer, const struct mp_graph_draft *graph,
                       const struct mp_problem *tensors, size_t index)
{
    const struct mp_buffer *buffer = &tensors->buffers[index];
    const struct mp_draft_tensor *tensor = &graph->tensors[index];
    struct mp_map map = mp_put_map(writer);
    mp_put_text(mp_key(&map, "id"), mp_name(&tensors->ids, index));
    mp_put_number(mp_key(&map, "size"), buffer->size);
    if (buffer->alignment != MP_NONE)
        mp_put_number(mp_key(&map, "alignment"), buffer->alignment);
    if (tensor->kind != MP_TEMPORARY)
        mp_put_text(mp_key(&map, "kind"), mp_kind_names[tensor->kind]);
    if (tensor->view_of != MP_ABSENT) {
        put_mention(mp_key(&map, "view_of"), graph, tensor->view_of);
        mp_put_number(mp_key(&map, "view_offset"), tensor->view_offset);
    }
}

static void put_entry(struct mp_writer *writer, const struct mp_graph_draft *graph,
                      const struct mp_op_entry *entry)
{
    if (entry->role == MP_ROLE_WORKSPACE) {
        mp_put_number(writer, entry->value);
    } else if (entry->role == MP_ROLE_IN_PLACE) {
        mp_put_array(writer, 2);
        put_mention(writer, graph, entry->value);
        put_mention(writer, graph, entry->value + 1);
    } else {
        put_mention(writer, graph, entry->value);
    }
}

static void put_op(struct mp_writer *writer, const struct mp_graph_draft *graph, size_t index)
{
    static const char *const keys[MP_ROLES] = {
        [MP_ROLE_INPUT] = "inputs",         [MP_ROLE_OUTPUT] = "outputs",
        [MP_ROLE_WORKSPACE] = "workspaces", [MP_ROLE_SHAPE_INPUT] = "shape_inputs",
        [MP_ROLE_IN_PLACE] = "in_place",    [MP_ROLE_AFTER] = "after",
    };
    const struct mp_draft_op *op = &graph->ops[index];
    struct mp_map map = mp_put_map(writer);
    mp_put_text(mp_key(&map, "id"), mp_name(&graph->op_ids, index));
    if (op->stream != 0)
        mp_put_number(mp_key(&map, "stream"), op->stream);

    size_t counts[MP_ROLES] = {0};
    for (uint32_t at = op->first; at != MP_ABSENT; at = graph->entries[at].next)
        counts[graph->entries[at].role]++;
    for (enum mp_role role = 0; role < MP_ROLES; role++) {
        if (counts[role] == 0)
            continue;
        mp_put_array(mp_key(&map, keys[role]), counts[role]);
        for (uint32_t at = op->first; at != MP_ABSENT; at = graph->entries[at].next)
            if (graph->entries[at].role == role)
                put_entry(writer, graph, &graph->entries[at]);
    }
}

static void put_chains(struct mp_writer *writer, const struct mp_graph_draft *graph)
{
    mp_put_array(writer, graph->chains.count);
    for (size_t i = 0; i < graph->chains.count; i++) {
        mp_put_array(writer, mp_list_at(&graph->chains, i).count);
        MP_FOR_LIST (mention, &graph->chains, i)
            put_mention(writer, graph, mention);
    }
}

void mp_put_graph_draft(struct mp_writer *writer, const struct mp_graph_draft *graph,
                        const struct mp_problem *tensors, uint64_t default_alignment)
{
    struct mp_map map = mp_put_map(writer);
    mp_put_text(mp_key(&map, "order"), mp_order_names[graph->order]);
    mp_put_number(mp_key(&map, "alignment"), default_alignment);
    mp_put_array(mp_key(&map, "tensors"), tensors->count);
    for (size_t i = 0; i < tensors->count; i++)
        put_tensor(writer, graph, tensors, i);
    mp_put_array(mp_key(&map, "ops"), graph->op_ids.count);
    for (size_t i = 0; i < graph->op_ids.count; i++)
        put_op(writer, graph, i);
    if (graph->chains.count > 0)
        put_chains(mp_key(&map, "contiguous"), graph);
}
