#include "daemon/plans/graph_reader.h"

#include "daemon/planner/graph/graph_check.h"
#include "proto/array.h"
#include "proto/graph_keys.h"
#include "proto/limits.h"
#include "proto/numbers.h"

#include <stdio.h>

/* An alignment that the graph's default is yet to fill in. */
#define UNSET MP_NONE

struct reading {
    struct graph *graph;
    struct mp_error *error;
    size_t capacity; /* of graph->buffers */
    size_t lead_count, lead_capacity;
    struct mp_name_index tensors, ops;
    size_t furthest;       /* the last of the tensors that ops have named so far */
    uint64_t element_size; /* of the latest op's workspaces */
    bool lacks_memory;     /* for one of the lists */
};

/* The key's form decides the type of `value`, as mp_type has it. */
static struct mp_field field(enum mp_graph_key key, void *value)
{
    const struct mp_key_form *form = &mp_key_forms[key];
    enum mp_type single = form->has_number ? MP_NUMBER : MP_TEXT;
    bool is_array = form->is_list || mp_item_width(form) > 1;
    return (struct mp_field){form->name, is_array ? MP_ARRAY : single, value, form->is_required};
}

static size_t size_of(const msgpack_object_array *array)
{
    return array ? array->size : 0;
}

static size_t find_word(msgpack_object_str word, const char *const *words, size_t count)
{
    size_t index = 0;
    while (index < count && !mp_text_is(word, words[index]))
        index++;
    return index;
}

static bool add_buffer(struct reading *reading, const char *id, size_t length,
                       struct graph_buffer buffer)
{
    struct graph *graph = reading->graph;
    if (graph->buffer_count == MP_MAX_BUFFERS)
        return mp_fail(reading->error, MP_TOO_LARGE,
                       "a graph may have at most %d tensors and workspaces", MP_MAX_BUFFERS);
    if (!MP_GROW(graph->buffers, reading->capacity, graph->buffer_count + 1))
        return mp_fail_allocation(reading->error);
    graph->buffers[graph->buffer_count++] = buffer;
    return mp_names_add(&graph->ids, id, length, reading->error);
}

static bool read_tensor(struct reading *reading, const msgpack_object *map,
                        msgpack_object_str *view_of)
{
    struct graph_buffer buffer = {.alignment = UNSET, .element_size = 1, .view_of = GRAPH_NONE};
    msgpack_object_str id, kind = {0};
    /* pool_reader.c takes these two. Here they are only checked. */
    msgpack_object_str pool;
    uint64_t accesses;
    const struct mp_field fields[] = {
        field(MP_TENSOR_ID, &id),
        field(MP_TENSOR_SIZE, &buffer.size),
        field(MP_TENSOR_KIND, &kind),
        field(MP_TENSOR_ALIGNMENT, &buffer.alignment),
        field(MP_TENSOR_ELEMENT_SIZE, &buffer.element_size),
        field(MP_TENSOR_VIEW_OF, view_of),
        field(MP_TENSOR_VIEW_OFFSET, &buffer.view_offset),
        field(MP_TENSOR_POOL, &pool),
        field(MP_TENSOR_ACCESSES, &accesses),
        {0},
    };
    struct mp_error *error = reading->error;
    size_t index = reading->graph->buffer_count;
    if (!mp_read_params(map, "a tensor", fields, error))
        return mp_fail_at(error, MP_INVALID, index, "%s (tensors[%zu])", error->message, index);

    const char *fault = NULL;
    if (kind.ptr)
        buffer.kind = (enum mp_kind)find_word(kind, mp_kind_names, MP_KINDS);
    if (buffer.kind == MP_KINDS)
        fault = "kind must be temporary, input, output, persistent or external";
    else if (buffer.alignment == 0)
        fault = "alignment must be at least 1";
    else if (buffer.element_size == 0)
        fault = "element_size must be at least 1";
    else if (buffer.view_offset > 0 && !view_of->ptr)
        fault = "view_offset needs view_of";
    if (fault)
        return mp_fail_at(error, MP_INVALID, index, "tensor %s: %s",
                          mp_quote_bytes(id.ptr, id.size).text, fault);
    return add_buffer(reading, id.ptr, id.size, buffer);
}

static bool read_tensors(struct reading *reading, const msgpack_object_array *tensors)
{
    struct graph *graph = reading->graph;
    MP_AUTO_FREE msgpack_object_str *view_of = mp_new_array(size_of(tensors), sizeof *view_of);
    if (!view_of || !MP_GROW(graph->buffers, reading->capacity, size_of(tensors)))
        return mp_fail_allocation(reading->error);
    for (size_t i = 0; i < size_of(tensors); i++)
        if (!read_tensor(reading, &tensors->ptr[i], &view_of[i]))
            return false;
    graph->tensor_count = graph->buffer_count;
    if (!mp_name_index_build(&reading->tensors, &graph->ids, "tensor", reading->error))
        return false;

    for (size_t i = 0; i < graph->tensor_count; i++) {
        if (!view_of[i].ptr)
            continue;
        size_t outer =
            mp_name_index_find(&reading->tensors, &graph->ids, view_of[i].ptr, view_of[i].size);
        if (outer == MP_NO_INDEX)
            return mp_fail_at(
                reading->error, MP_INVALID, i, "tensor %s is a view of unknown tensor %s",
                graph_quote(graph, i).text, mp_quote_bytes(view_of[i].ptr, view_of[i].size).text);
        graph->buffers[i].view_of = (uint32_t)outer;
    }
    return true;
}

/* Tensors are mostly listed as they are produced and read soon after, which spares the index. */
static size_t find_tensor(struct reading *reading, msgpack_object_str id)
{
    const struct graph *graph = reading->graph;
    size_t found = reading->furthest, end = found + 2;
    while (found < end && found < graph->tensor_count &&
           !mp_text_is(id, mp_name(&graph->ids, found)))
        found++;
    if (found == end || found == graph->tensor_count)
        found = mp_name_index_find(&reading->tensors, &graph->ids, id.ptr, id.size);
    if (found != MP_NO_INDEX && found > reading->furthest)
        reading->furthest = found;
    return found;
}

/* Adds what an id names to the open list: under `after` an op, and elsewhere a tensor. */
static bool resolve(struct reading *reading, const msgpack_object *value, enum mp_graph_key key,
                    struct mp_lists *lists)
{
    const char *name = mp_key_forms[key].name;
    bool is_op = key == MP_OP_AFTER;
    msgpack_object_str id;
    if (!mp_read_value(value, MP_TEXT, &id))
        return mp_fail(reading->error, MP_INVALID, "\"%s\" must hold ids, which are strings", name);
    size_t found = is_op
                       ? mp_name_index_find(&reading->ops, &reading->graph->op_ids, id.ptr, id.size)
                       : find_tensor(reading, id);
    if (found == MP_NO_INDEX)
        return mp_fail(reading->error, MP_INVALID, "\"%s\" names unknown %s %s", name,
                       is_op ? "op" : "tensor", mp_quote_bytes(id.ptr, id.size).text);
    mp_lists_add(lists, found);
    return true;
}

static void close_list(struct reading *reading, struct mp_lists *lists)
{
    mp_lists_close(lists);
    reading->lacks_memory |= lists->failed;
}

static bool refuse_item(const struct reading *reading, enum mp_graph_key key)
{
    return mp_fail(reading->error, MP_INVALID, "\"%s\" must hold %s", mp_key_forms[key].name,
                   mp_key_forms[key].arrays);
}

/* One of an op's lists, and where it goes. */
struct op_list {
    enum mp_graph_key key;
    struct mp_lists *lists; /* gets what its items' ids name */
    bool (*take_number)(struct reading *reading, size_t position, uint64_t number);
    const msgpack_object_array *items;
};

static bool read_item(struct reading *reading, const struct op_list *list, size_t position)
{
    const struct mp_key_form *form = &mp_key_forms[list->key];
    const msgpack_object *values = &list->items->ptr[position];
    if (mp_item_width(form) > 1) {
        const msgpack_object_array *array;
        if (!mp_read_value(values, MP_ARRAY, &array) || array->size != mp_item_width(form))
            return refuse_item(reading, list->key);
        values = array->ptr;
    }
    for (unsigned i = 0; i < form->texts; i++)
        if (!resolve(reading, &values[i], list->key, list->lists))
            return false;
    if (!list->take_number)
        return true;
    uint64_t number;
    if (!mp_read_value(&values[form->texts], MP_NUMBER, &number))
        return mp_fail(reading->error, MP_INVALID, "each of \"%s\" must be %s", form->name,
                       mp_type_name(MP_NUMBER));
    return list->take_number(reading, position, number);
}

static bool read_list(struct reading *reading, const struct op_list *list)
{
    for (size_t k = 0; k < size_of(list->items); k++)
        if (!read_item(reading, list, k))
            return false;
    close_list(reading, list->lists);
    return true;
}

/* For the latest op. */
static bool add_workspace(struct reading *reading, size_t position, uint64_t size)
{
    struct graph *graph = reading->graph;
    char id[MP_MAX_ID_BYTES + 32];
    size_t length = (size_t)snprintf(id, sizeof id, "%s/workspace%zu",
                                     mp_name(&graph->op_ids, graph->op_count - 1), position);
    if (mp_name_index_find(&reading->tensors, &graph->ids, id, length) != MP_NO_INDEX)
        return mp_fail(reading->error, MP_INVALID, "a tensor has its workspace's id, %s",
                       mp_quote(id).text);
    mp_lists_add(&graph->workspaces, graph->buffer_count);
    return add_buffer(reading, id, length,
                      (struct graph_buffer){.size = size,
                                            .alignment = UNSET,
                                            .element_size = reading->element_size,
                                            .view_of = GRAPH_NONE});
}

static bool add_lead(struct reading *reading, size_t position, uint64_t lead)
{
    (void)position;
    if (!MP_GROW(reading->graph->leads, reading->lead_capacity, reading->lead_count + 1))
        return mp_fail_allocation(reading->error);
    reading->graph->leads[reading->lead_count++] = lead;
    return true;
}

static bool blame_op(const struct reading *reading, size_t op)
{
    struct mp_error *error = reading->error;
    return mp_fail(error, error->code, "op %s: %s", graph_quote_op(reading->graph, op).text,
                   error->message);
}

static bool read_op(struct reading *reading, const msgpack_object *map,
                    const msgpack_object_array **after)
{
    struct graph *graph = reading->graph;
    size_t op = graph->op_count++;
    msgpack_object_str id, type; /* the latter changes no plan, and is only checked */
    struct op_list lists[] = {
        {MP_OP_INPUTS, &graph->inputs},
        {MP_OP_OUTPUTS, &graph->outputs},
        {MP_OP_SHAPE_INPUTS, &graph->shape_inputs},
        {MP_OP_IN_PLACE, &graph->in_place},
        {MP_OP_OVERLAP, &graph->overlaps, add_lead},
        {MP_OP_WORKSPACES, &graph->workspaces, add_workspace},
    };
    struct mp_field fields[] = {
        field(MP_OP_ID, &id),
        /* The lists' fields go in between. */
        [1 + MP_COUNT_OF(lists)] = field(MP_OP_STREAM, &graph->streams[op]),
        field(MP_OP_AFTER, after),
        field(MP_OP_ELEMENT_SIZE, &reading->element_size),
        field(MP_OP_TYPE, &type),
        {0},
    };
    for (size_t i = 0; i < MP_COUNT_OF(lists); i++)
        fields[1 + i] = field(lists[i].key, (void *)&lists[i].items);
    struct mp_error *error = reading->error;
    reading->element_size = 1;
    if (!mp_read_params(map, "an op", fields, error) ||
        !mp_names_add(&graph->op_ids, id.ptr, id.size, error))
        return mp_fail(error, error->code, "%s (ops[%zu])", error->message, op);
    if (reading->element_size == 0)
        return mp_fail(error, MP_INVALID, "op %s: element_size must be at least 1",
                       graph_quote_op(graph, op).text);
    for (size_t i = 0; i < MP_COUNT_OF(lists); i++)
        if (!read_list(reading, &lists[i]))
            return blame_op(reading, op);
    return true;
}

static bool read_ops(struct reading *reading, const msgpack_object_array *ops)
{
    struct graph *graph = reading->graph;
    if (size_of(ops) > MP_MAX_OPS)
        return mp_fail(reading->error, MP_TOO_LARGE, "a graph may have at most %d ops", MP_MAX_OPS);
    MP_AUTO_FREE const msgpack_object_array **after = mp_new_array(size_of(ops), sizeof(void *));
    graph->streams = mp_new_array(size_of(ops), sizeof *graph->streams);
    if (!after || !graph->streams)
        return mp_fail_allocation(reading->error);
    for (size_t op = 0; op < size_of(ops); op++)
        if (!read_op(reading, &ops->ptr[op], &after[op]))
            return false;
    if (!mp_name_index_build(&reading->ops, &graph->op_ids, "op", reading->error)) {
        reading->error->buffer = MP_NO_INDEX;
        return false;
    }
    for (size_t op = 0; op < size_of(ops); op++)
        if (!read_list(reading, &(struct op_list){MP_OP_AFTER, &graph->after, .items = after[op]}))
            return blame_op(reading, op);
    return true;
}

static bool read_chains(struct reading *reading, const msgpack_object_array *chains)
{
    for (size_t k = 0; k < size_of(chains); k++) {
        const msgpack_object_array *chain;
        if (!mp_read_value(&chains->ptr[k], MP_ARRAY, &chain))
            return refuse_item(reading, MP_GRAPH_CONTIGUOUS);
        for (size_t i = 0; i < chain->size; i++)
            if (!resolve(reading, &chain->ptr[i], MP_GRAPH_CONTIGUOUS, &reading->graph->chains))
                return false;
        close_list(reading, &reading->graph->chains);
    }
    return true;
}

/* Views and the later members of a chain lie where something else puts them. */
static void apply_default_alignment(struct graph *graph, uint64_t alignment)
{
    for (size_t c = 0; c < graph->chains.count; c++) {
        struct mp_list chain = mp_list_at(&graph->chains, c);
        for (size_t k = 1; k < chain.count; k++)
            if (graph->buffers[chain.items[k]].alignment == UNSET)
                graph->buffers[chain.items[k]].alignment = 1;
    }
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (graph->buffers[i].alignment == UNSET)
            graph->buffers[i].alignment = graph->buffers[i].view_of == GRAPH_NONE ? alignment : 1;
}

static bool align_to_element(struct graph_buffer *buffer)
{
    uint64_t factor =
        buffer->element_size / common_divisor(buffer->alignment, buffer->element_size);
    return !__builtin_mul_overflow(buffer->alignment, factor, &buffer->alignment) &&
           buffer->alignment <= MP_MAX_NUMBER;
}

static bool align_to_elements(struct graph *graph, struct mp_error *error)
{
    for (size_t i = 0; i < graph->buffer_count; i++) {
        struct graph_buffer *buffer = &graph->buffers[i];
        if (buffer->element_size > 1 && !align_to_element(buffer))
            return mp_fail_at(
                error, MP_INVALID, i,
                "the common multiple of the alignment and the element_size of %s overflows",
                graph_quote(graph, i).text);
    }
    return true;
}

bool graph_read(const msgpack_object *map, struct graph *graph, struct mp_error *error)
{
    const msgpack_object_array *tensors = NULL, *ops = NULL, *chains = NULL;
    msgpack_object_str order = {0};
    uint64_t alignment = 1;
    const struct mp_field fields[] = {
        field(MP_GRAPH_TENSORS, &tensors),     field(MP_GRAPH_OPS, &ops),
        field(MP_GRAPH_CONTIGUOUS, &chains),   field(MP_GRAPH_ORDER, &order),
        field(MP_GRAPH_ALIGNMENT, &alignment), {0},
    };
    if (!mp_read_params(map, "graph", fields, error))
        return false;
    if (order.ptr)
        graph->order = (enum mp_order)find_word(order, mp_order_names, MP_ORDERS);
    if (graph->order == MP_ORDERS)
        return mp_fail(error, MP_INVALID, "unknown order %s; choose listed, streams, any or best",
                       mp_quote_bytes(order.ptr, order.size).text);
    if (alignment == 0)
        return mp_fail(error, MP_INVALID, "graph: alignment must be at least 1");

    struct reading reading = {graph, error};
    bool read = read_tensors(&reading, tensors) && read_ops(&reading, ops) &&
                read_chains(&reading, chains) &&
                (!reading.lacks_memory || mp_fail_allocation(error));
    mp_name_index_clear(&reading.tensors);
    mp_name_index_clear(&reading.ops);
    if (read)
        apply_default_alignment(graph, alignment);
    return read && align_to_elements(graph, error) && graph_check(graph, error);
}
