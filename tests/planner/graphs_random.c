#include "tests/planner/graphs.h"

#include "proto/array.h"

#include <stdio.h>

struct maker {
    struct graph graph;
    uint64_t random, most_size;
    uint32_t readable[MOST_GRAPH_BUFFERS];
    size_t readable_count;
};

static uint32_t below(struct maker *maker, uint64_t limit)
{
    return (uint32_t)random_below(&maker->random, limit);
}

static bool one_in(struct maker *maker, uint64_t count)
{
    return below(maker, count) == 0;
}

static void add_name(struct mp_names *names, char letter)
{
    struct mp_error error;
    char name[32];
    int length = snprintf(name, sizeof name, "%c%zu", letter, names->count);
    assert_true(mp_names_add(names, name, (size_t)length, &error));
}

static uint32_t add_buffer(struct maker *maker, enum mp_kind kind)
{
    add_name(&maker->graph.ids, 't');
    maker->graph.buffers[maker->graph.buffer_count] = (struct graph_buffer){
        .size = one_in(maker, 12) ? 0 : 1 + below(maker, maker->most_size),
        .alignment = one_in(maker, 5) ? 1 + below(maker, 4) : 1,
        .kind = kind,
        .view_of = GRAPH_NONE,
    };
    return (uint32_t)maker->graph.buffer_count++;
}

static uint32_t add_view(struct maker *maker, uint32_t whole)
{
    uint32_t index = add_buffer(maker, one_in(maker, 10) ? MP_OUTPUT : MP_TEMPORARY);
    struct graph_buffer *view = &maker->graph.buffers[index];
    uint64_t room = maker->graph.buffers[whole].size;
    view->view_of = whole;
    view->view_offset = one_in(maker, 2) ? 0 : below(maker, room + 1);
    view->size = room - view->view_offset;
    if (one_in(maker, 2))
        view->size = below(maker, view->size + 1);
    return index;
}

static void make_readable(struct maker *maker, uint32_t tensor)
{
    maker->readable[maker->readable_count++] = tensor;
}

/* Mostly a recent one, so that tensors die and their bytes can be used again. */
static uint32_t pick_readable(struct maker *maker)
{
    size_t count = maker->readable_count, reach = count > 4 && !one_in(maker, 5) ? 4 : count;
    return maker->readable[count - 1 - below(maker, reach)];
}

static uint32_t add_output(struct maker *maker)
{
    if (one_in(maker, 10))
        return add_view(maker, pick_readable(maker));
    if (one_in(maker, 12))
        return add_view(maker, add_buffer(maker, MP_TEMPORARY));
    static const enum mp_kind rare[] = {MP_OUTPUT, MP_OUTPUT, MP_PERSISTENT, MP_EXTERNAL};
    return add_buffer(maker,
                      one_in(maker, 6) ? rare[below(maker, MP_COUNT_OF(rare))] : MP_TEMPORARY);
}

static void add_op(struct maker *maker, size_t op)
{
    struct graph *graph = &maker->graph;
    add_name(&graph->op_ids, 'o');
    graph->streams[op] = below(maker, 3);
    if (one_in(maker, 5))
        make_readable(maker, add_view(maker, pick_readable(maker)));
    for (size_t count = one_in(maker, 8) ? 0 : 1 + below(maker, 2); count > 0; count--)
        mp_lists_add(&graph->inputs, pick_readable(maker));
    if (one_in(maker, 8))
        mp_lists_add(&graph->shape_inputs, pick_readable(maker));
    if (op > 0 && one_in(maker, 6))
        mp_lists_add(&graph->after, below(maker, op));
    for (size_t count = one_in(maker, 4) ? below(maker, 3) : 1; count > 0; count--)
        mp_lists_add(&graph->outputs, add_output(maker));
    mp_lists_close(&graph->inputs);
    mp_lists_close(&graph->shape_inputs);
    mp_lists_close(&graph->after);
    mp_lists_close(&graph->outputs);

    MP_FOR_LIST (output, &graph->outputs, op) {
        make_readable(maker, output);
        MP_FOR_LIST (input, &graph->inputs, op) {
            if (one_in(maker, 2)) {
                mp_lists_add(&graph->in_place, output);
                mp_lists_add(&graph->in_place, input);
            }
        }
    }
    mp_lists_close(&graph->in_place);
}

static void add_workspaces(struct maker *maker)
{
    for (size_t op = 0; op < maker->graph.op_count; op++) {
        for (size_t count = one_in(maker, 5) ? 1 + below(maker, 2) : 0; count > 0; count--)
            mp_lists_add(&maker->graph.workspaces, add_buffer(maker, MP_TEMPORARY));
        mp_lists_close(&maker->graph.workspaces);
    }
}

static void add_chains(struct maker *maker)
{
    struct graph *graph = &maker->graph;
    for (size_t count = one_in(maker, 3) ? 1 + below(maker, 2) : 0; count > 0; count--) {
        for (size_t length = 2 + below(maker, 2); length > 0; length--)
            mp_lists_add(&graph->chains, below(maker, graph->tensor_count));
        mp_lists_close(&graph->chains);
    }
}

static void add_overlaps(struct maker *maker)
{
    struct graph *graph = &maker->graph;
    graph->leads = mp_new_array(4 * graph->op_count, sizeof *graph->leads);
    for (size_t op = 0; op < graph->op_count; op++) {
        MP_FOR_LIST (output, &graph->outputs, op) {
            MP_FOR_LIST (input, &graph->inputs, op) {
                if (one_in(maker, 4))
                    continue;
                graph->leads[graph->overlaps.item_count / 2] =
                    below(maker, graph->buffers[output].size + 1);
                mp_lists_add(&graph->overlaps, output);
                mp_lists_add(&graph->overlaps, input);
            }
        }
        mp_lists_close(&graph->overlaps);
    }
}

static void make_graph(struct maker *maker, size_t most_ops)
{
    struct graph *graph = &maker->graph;
    graph->op_count = below(maker, most_ops + 1);
    graph->buffers = mp_new_array(MOST_GRAPH_BUFFERS, sizeof *graph->buffers);
    graph->streams = mp_new_array(graph->op_count, sizeof *graph->streams);
    static const enum mp_kind sources[] = {MP_INPUT, MP_INPUT, MP_PERSISTENT, MP_EXTERNAL};
    for (size_t count = 1 + below(maker, 2); count > 0; count--)
        make_readable(maker, add_buffer(maker, sources[below(maker, MP_COUNT_OF(sources))]));
    if (one_in(maker, 10))
        add_buffer(maker, one_in(maker, 2) ? MP_TEMPORARY : MP_INPUT); /* never used */
    for (size_t op = 0; op < graph->op_count; op++)
        add_op(maker, op);
    graph->tensor_count = graph->buffer_count;
    add_workspaces(maker);
    add_chains(maker);
}

struct graph random_graph(uint64_t seed, enum mp_order order, size_t most_ops, uint64_t most_size)
{
    struct maker maker = {
        .graph.order = order, .random = seed & ~WITH_OVERLAPS, .most_size = most_size};
    struct mp_error error;
    make_graph(&maker, most_ops);
    if (seed & WITH_OVERLAPS)
        add_overlaps(&maker);
    if (!graph_check(&maker.graph, &error))
        fail_msg("seed %" PRIu64 ": %s", seed, error.message);
    return maker.graph;
}

static void draw_listing(const struct graph *graph, uint64_t seed, uint32_t *listing)
{
    for (uint32_t op = 0; op < graph->op_count; op++) {
        uint32_t at = (uint32_t)random_below(&seed, op + 1);
        listing[op] = at == op ? op : listing[at];
        listing[at] = op;
    }
    for (size_t i = 0; graph->order == MP_STREAMS && i < graph->op_count; i++) {
        for (size_t k = i + 1; k < graph->op_count; k++) {
            uint32_t first = listing[i], second = listing[k];
            if (graph->streams[first] == graph->streams[second] && second < first) {
                listing[i] = second;
                listing[k] = first;
            }
        }
    }
}

static void copy_list(struct mp_lists *copy, const struct mp_lists *lists, size_t index)
{
    MP_FOR_LIST (item, lists, index)
        mp_lists_add(copy, item);
    mp_lists_close(copy);
}

static void copy_op(struct graph *graph, const struct graph *original, const uint32_t *listing,
                    size_t op)
{
    add_name(&graph->op_ids, 'o');
    graph->streams[op] = original->streams[listing[op]];
    copy_list(&graph->inputs, &original->inputs, listing[op]);
    copy_list(&graph->outputs, &original->outputs, listing[op]);
    copy_list(&graph->workspaces, &original->workspaces, listing[op]);
    copy_list(&graph->shape_inputs, &original->shape_inputs, listing[op]);
    copy_list(&graph->in_place, &original->in_place, listing[op]);
    MP_FOR_LIST (earlier, &original->after, listing[op])
        for (size_t other = 0; other < graph->op_count; other++)
            if (listing[other] == earlier)
                mp_lists_add(&graph->after, other);
    mp_lists_close(&graph->after);
}

struct graph relisted_graph(const struct graph *original, uint64_t seed, uint32_t *listing)
{
    struct graph graph = {
        .order = original->order,
        .buffer_count = original->buffer_count,
        .tensor_count = original->tensor_count,
        .op_count = original->op_count,
        .buffers = mp_new_array(original->buffer_count, sizeof *graph.buffers),
        .streams = mp_new_array(original->op_count, sizeof *graph.streams),
    };
    for (size_t i = 0; i < graph.buffer_count; i++) {
        const struct graph_buffer *buffer = &original->buffers[i];
        add_name(&graph.ids, 't');
        graph.buffers[i] = (struct graph_buffer){
            .size = buffer->size,
            .alignment = buffer->alignment,
            .kind = buffer->kind,
            .view_of = buffer->view_of,
            .view_offset = buffer->view_offset,
        };
    }
    for (size_t i = 0; i < original->chains.count; i++)
        copy_list(&graph.chains, &original->chains, i);
    draw_listing(original, seed, listing);
    for (size_t op = 0; op < graph.op_count; op++)
        copy_op(&graph, original, listing, op);
    return graph;
}
