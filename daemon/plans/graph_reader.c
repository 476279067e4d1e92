#include "daemon/plans/graph_reader.h"

#include "daemon/planner/graph/graph_check.h"
#include "proto/array.h"
#include "proto/limits.h"

#include <stdio.h>

/* An alignment that the graph's default is yet to fill in. */
#define UNSET MP_NONE

struct reading {
    struct graph *graph;
    struct mp_error *error;
    size_t capacity; /* of graph->buffers */
    struct mp_name_index tensors, ops;
    size_t furthest; /* the last of the tensors that ops have named so far */
};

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
    struct graph_buffer buffer = {.alignment = UNSET, .view_of = GRAPH_NONE};
    msgpack_object_str id, kind = {0};
    const struct mp_field fields[] = {
        {"id", MP_TEXT, &id, MP_REQUIRED},
        {"size", MP_NUMBER, &buffer.size, MP_REQUIRED},
        {"kind", MP_TEXT, &kind},
        {"alignment", MP_NUMBER, &buffer.alignment},
        {"view_of", MP_TEXT, view_of},
        {"view_offset", MP_NUMBER, &buffer.view_offset},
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

/* Adds what an array of ids names, ops or else tensors, to the open list. */
static bool resolve(struct reading *reading, const msgpack_object_array *ids, const char *key,
                    bool are_ops, struct mp_lists *lists)
{
    for (size_t k = 0; k < size_of(ids); k++) {
        msgpack_object_str id;
        if (!mp_read_value(&ids->ptr[k], MP_TEXT, &id))
            return mp_fail(reading->error, MP_INVALID, "\"%s\" must hold ids, which are strings",
                           key);
        size_t found =
            are_ops ? mp_name_index_find(&reading->ops, &reading->graph->op_ids, id.ptr, id.size)
                    : find_tensor(reading, id);
        if (found == MP_NO_INDEX)
            return mp_fail(reading->error, MP_INVALID, "\"%s\" names unknown %s %s", key,
                           are_ops ? "op" : "tensor", mp_quote_bytes(id.ptr, id.size).text);
        mp_lists_add(lists, found);
    }
    return true;
}

static bool read_list(struct reading *reading, const msgpack_object_array *ids, const char *key,
                      struct mp_lists *lists)
{
    bool read = resolve(reading, ids, key, lists == &reading->graph->after, lists);
    mp_lists_close(lists);
    return read;
}

static bool read_in_place(struct reading *reading, const msgpack_object_array *pairs)
{
    for (size_t k = 0; k < size_of(pairs); k++) {
        const msgpack_object_array *pair;
        if (!mp_read_value(&pairs->ptr[k], MP_ARRAY, &pair) || pair->size != 2)
            return mp_fail(reading->error, MP_INVALID,
                           "\"in_place\" must hold [output, input] pairs");
        if (!resolve(reading, pair, "in_place", false, &reading->graph->in_place))
            return false;
    }
    mp_lists_close(&reading->graph->in_place);
    return true;
}

static bool read_workspaces(struct reading *reading, const msgpack_object_array *sizes,
                            const char *op_id)
{
    struct graph *graph = reading->graph;
    for (size_t k = 0; k < size_of(sizes); k++) {
        struct graph_buffer buffer = {.alignment = UNSET, .view_of = GRAPH_NONE};
        if (!mp_read_value(&sizes->ptr[k], MP_NUMBER, &buffer.size))
            return mp_fail(reading->error, MP_INVALID, "each of \"workspaces\" must be %s",
                           mp_type_name(MP_NUMBER));
        char id[MP_MAX_ID_BYTES + 32];
        size_t length = (size_t)snprintf(id, sizeof id, "%s/workspace%zu", op_id, k);
        if (mp_name_index_find(&reading->tensors, &graph->ids, id, length) != MP_NO_INDEX)
            return mp_fail(reading->error, MP_INVALID, "a tensor has its workspace's id, %s",
                           mp_quote(id).text);
        mp_lists_add(&graph->workspaces, graph->buffer_count);
        if (!add_buffer(reading, id, length, buffer))
            return false;
    }
    mp_lists_close(&graph->workspaces);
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
    msgpack_object_str id;
    const msgpack_object_array *inputs = NULL, *outputs = NULL, *workspaces = NULL, *shapes = NULL,
                               *in_place = NULL;
    const struct mp_field fields[] = {
        {"id", MP_TEXT, &id, MP_REQUIRED},
        {"inputs", MP_ARRAY, &inputs},
        {"outputs", MP_ARRAY, &outputs},
        {"stream", MP_NUMBER, &graph->streams[op]},
        {"workspaces", MP_ARRAY, &workspaces},
        {"in_place", MP_ARRAY, &in_place},
        {"after", MP_ARRAY, after},
        {"shape_inputs", MP_ARRAY, &shapes},
        {0},
    };
    struct mp_error *error = reading->error;
    if (!mp_read_params(map, "an op", fields, error) ||
        !mp_names_add(&graph->op_ids, id.ptr, id.size, error))
        return mp_fail(error, error->code, "%s (ops[%zu])", error->message, op);
    return (read_list(reading, inputs, "inputs", &graph->inputs) &&
            read_list(reading, outputs, "outputs", &graph->outputs) &&
            read_list(reading, shapes, "shape_inputs", &graph->shape_inputs) &&
            read_in_place(reading, in_place) &&
            read_workspaces(reading, workspaces, mp_name(&graph->op_ids, op))) ||
           blame_op(reading, op);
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
        if (!read_list(reading, after[op], "after", &graph->after))
            return blame_op(reading, op);
    return true;
}

static bool read_chains(struct reading *reading, const msgpack_object_array *chains)
{
    for (size_t k = 0; k < size_of(chains); k++) {
        const msgpack_object_array *chain;
        if (!mp_read_value(&chains->ptr[k], MP_ARRAY, &chain))
            return mp_fail(reading->error, MP_INVALID,
                           "\"contiguous\" must hold arrays of tensors' ids");
        if (!read_list(reading, chain, "contiguous", &reading->graph->chains))
            return false;
    }
    return true;
}

static bool is_whole(const struct graph *graph, struct mp_error *error)
{
    return !(graph->chains.failed || graph->inputs.failed || graph->outputs.failed ||
             graph->workspaces.failed || graph->shape_inputs.failed || graph->in_place.failed ||
             graph->after.failed) ||
           mp_fail_allocation(error);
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

bool graph_read(const msgpack_object *map, struct graph *graph, struct mp_error *error)
{
    const msgpack_object_array *tensors = NULL, *ops = NULL, *chains = NULL;
    msgpack_object_str order = {0};
    uint64_t alignment = 1;
    const struct mp_field fields[] = {
        {"tensors", MP_ARRAY, &tensors, MP_REQUIRED},
        {"ops", MP_ARRAY, &ops, MP_REQUIRED},
        {"contiguous", MP_ARRAY, &chains},
        {"order", MP_TEXT, &order},
        {"alignment", MP_NUMBER, &alignment},
        {0},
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
                read_chains(&reading, chains) && is_whole(graph, error);
    mp_name_index_clear(&reading.tensors);
    mp_name_index_clear(&reading.ops);
    if (read)
        apply_default_alignment(graph, alignment);
    return read && graph_check(graph, error);
}
