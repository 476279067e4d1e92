#include "client/lib/plans/graph_draft.h"

#include "proto/limits.h"

#include <stdlib.h>

_Static_assert(MP_MAX_MESSAGE_ITEMS < MP_NO_ITEM && MP_GRAPH_KEY_COUNT <= 64,
               "an item's link and key fit their bits");

void mp_graph_draft_clear(struct mp_graph_draft *graph)
{
    mp_names_clear(&graph->op_ids);
    mp_names_clear(&graph->mentions);
    mp_lists_clear(&graph->chains);
    free(graph->tensors);
    free(graph->ops);
    free(graph->items);
}

static struct mp_writer *put_key(struct mp_map *map, enum mp_graph_key key)
{
    return mp_key(map, mp_key_forms[key].name);
}

static void put_mention(struct mp_writer *writer, const struct mp_graph_draft *graph,
                        uint64_t mention)
{
    mp_put_text(writer, mp_name(&graph->mentions, (size_t)mention));
}

static void put_item(struct mp_writer *writer, const struct mp_graph_draft *graph,
                     const struct mp_draft_item *item)
{
    const struct mp_key_form *form = &mp_key_forms[item->key];
    if (mp_item_width(form) > 1)
        mp_put_array(writer, mp_item_width(form));
    for (unsigned i = 0; i < form->texts; i++)
        put_mention(writer, graph, item->mention + i);
    if (form->has_number)
        mp_put_number(writer, item->number);
}

/* Writes the keys that the record has items of. */
static void put_record(struct mp_map *map, const struct mp_graph_draft *graph,
                       struct mp_draft_record record)
{
    struct {
        uint32_t first, count;
    } found[MP_GRAPH_KEY_COUNT];
    uint64_t keys = 0;
    for (uint32_t at = record.first; at != MP_NO_ITEM; at = graph->items[at].next) {
        unsigned key = graph->items[at].key;
        if (!(keys >> key & 1) || !mp_key_forms[key].is_list) {
            found[key].first = at;
            found[key].count = 0;
        }
        found[key].count++;
        keys |= (uint64_t)1 << key;
    }
    for (; keys != 0; keys &= keys - 1) {
        enum mp_graph_key key = (enum mp_graph_key)__builtin_ctzll(keys);
        uint32_t at = found[key].first, left = found[key].count;
        if (mp_key_forms[key].omits_zero && graph->items[at].number == 0)
            continue;
        struct mp_writer *writer = put_key(map, key);
        if (mp_key_forms[key].is_list)
            mp_put_array(writer, left);
        for (; left > 0; at = graph->items[at].next) {
            if (graph->items[at].key == key) {
                put_item(writer, graph, &graph->items[at]);
                left--;
            }
        }
    }
}

static void put_tensor(struct mp_writer *writer, const struct mp_graph_draft *graph,
                       const struct mp_problem *tensors, size_t index)
{
    const struct mp_buffer *buffer = &tensors->buffers[index];
    struct mp_map map = mp_put_map(writer);
    mp_put_text(put_key(&map, MP_TENSOR_ID), mp_name(&tensors->ids, index));
    mp_put_number(put_key(&map, MP_TENSOR_SIZE), buffer->size);
    if (buffer->alignment != MP_NONE)
        mp_put_number(put_key(&map, MP_TENSOR_ALIGNMENT), buffer->alignment);
    put_record(&map, graph, graph->tensors[index]);
}

static void put_op(struct mp_writer *writer, const struct mp_graph_draft *graph, size_t index)
{
    struct mp_map map = mp_put_map(writer);
    mp_put_text(put_key(&map, MP_OP_ID), mp_name(&graph->op_ids, index));
    put_record(&map, graph, graph->ops[index]);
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
    mp_put_text(put_key(&map, MP_GRAPH_ORDER), mp_order_names[graph->order]);
    mp_put_number(put_key(&map, MP_GRAPH_ALIGNMENT), default_alignment);
    mp_put_array(put_key(&map, MP_GRAPH_TENSORS), tensors->count);
    for (size_t i = 0; i < tensors->count; i++)
        put_tensor(writer, graph, tensors, i);
    mp_put_array(put_key(&map, MP_GRAPH_OPS), graph->op_ids.count);
    for (size_t i = 0; i < graph->op_ids.count; i++)
        put_op(writer, graph, i);
    if (graph->chains.count > 0)
        put_chains(put_key(&map, MP_GRAPH_CONTIGUOUS), graph);
}
