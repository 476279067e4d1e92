#include "daemon/planner/graph/dependencies.h"

#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

#include <stdio.h>

enum {
    OPS_NAMED = 6
};

/* An op on the path of the depth-first walk, and how many of its waits have been followed. */
struct visit {
    uint32_t op, followed;
};

enum progress {
    UNSEEN,
    ON_PATH,
    SEQUENCED
};

static void add_need(struct graph *graph, size_t *needed_by, size_t op, uint32_t need)
{
    if (need == GRAPH_NONE || needed_by[need] == op + 1)
        return;
    needed_by[need] = op + 1;
    mp_lists_add(&graph->needs, need);
}

static bool find_needs(struct graph *graph)
{
    MP_AUTO_FREE size_t *needed_by = mp_new_array(graph->op_count, sizeof *needed_by);
    for (size_t op = 0; needed_by && op < graph->op_count; op++) {
        MP_FOR_LIST (i, &graph->inputs, op)
            add_need(graph, needed_by, op, graph->buffers[i].producer);
        MP_FOR_LIST (i, &graph->shape_inputs, op)
            add_need(graph, needed_by, op, graph->buffers[i].producer);
        MP_FOR_LIST (earlier, &graph->after, op)
            add_need(graph, needed_by, op, earlier);
        mp_lists_close(&graph->needs);
    }
    return needed_by && !graph->needs.failed;
}

void dependencies_with_streams(const struct graph *graph, struct mp_lists *waits)
{
    size_t count = graph->order == MP_STREAMS ? graph->op_count : 0;
    MP_AUTO_FREE struct sort_item *by_stream = mp_new_array(2 * count, sizeof *by_stream);
    MP_AUTO_FREE uint32_t *previous = mp_new_array(count, sizeof *previous);
    *waits = (struct mp_lists){.failed = !by_stream || !previous};
    if (waits->failed)
        return;
    for (uint32_t op = 0; op < count; op++)
        by_stream[op] = (struct sort_item){graph->streams[op], op};
    sort_items(by_stream, count);
    for (size_t k = 0; k < count; k++)
        previous[by_stream[k].index] =
            k > 0 && by_stream[k - 1].key == by_stream[k].key ? by_stream[k - 1].index : GRAPH_NONE;

    for (size_t op = 0; op < graph->op_count; op++) {
        uint32_t in_stream = op < count ? previous[op] : GRAPH_NONE;
        MP_FOR_LIST (need, &graph->needs, op)
            if (need != in_stream)
                mp_lists_add(waits, need);
        if (in_stream != GRAPH_NONE)
            mp_lists_add(waits, in_stream);
        mp_lists_close(waits);
    }
}

/* The path ends with an op that waits for `closing`, which is on the path too. */
static bool fail_for_cycle(const struct graph *graph, const struct visit *path, size_t depth,
                           uint32_t closing, struct mp_error *error)
{
    size_t first = 0, length = 0;
    while (path[first].op != closing)
        first++;
    char list[OPS_NAMED * (sizeof(struct mp_quoted) + sizeof " waits for ")] = "";
    for (size_t k = first; k < depth && k < first + OPS_NAMED; k++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s waits for ",
                                   graph_quote_op(graph, path[k].op).text);
    return mp_fail(error, MP_INVALID, "the ops form a cycle%s: %s%s%s",
                   graph->order == MP_STREAMS ? " of dependencies and stream order" : "", list,
                   depth - first > OPS_NAMED ? "... " : "", graph_quote_op(graph, closing).text);
}

/* Takes the ops as listed, each after whatever it waits for. */
static bool find_sequence(struct graph *graph, const struct mp_lists *waits, struct mp_error *error)
{
    MP_AUTO_FREE struct visit *path = mp_new_array(graph->op_count, sizeof *path);
    MP_AUTO_FREE uint8_t *progress = mp_new_array(graph->op_count, sizeof *progress);
    graph->sequence = mp_new_array(graph->op_count, sizeof *graph->sequence);
    if (waits->failed || !path || !progress || !graph->sequence)
        return mp_fail_allocation(error);
    size_t count = 0;
    for (uint32_t op = 0; op < graph->op_count; op++) {
        path[0] = (struct visit){op, 0};
        for (size_t depth = progress[op] == UNSEEN; depth > 0;) {
            struct visit *visit = &path[depth - 1];
            struct mp_list earlier = mp_list_at(waits, visit->op);
            progress[visit->op] = ON_PATH;
            if (visit->followed >= earlier.count) {
                progress[visit->op] = SEQUENCED;
                graph->sequence[count++] = visit->op;
                depth--;
                continue;
            }
            uint32_t next = earlier.items[visit->followed++];
            if (progress[next] == ON_PATH)
                return fail_for_cycle(graph, path, depth, next, error);
            if (progress[next] == UNSEEN)
                path[depth++] = (struct visit){next, 0};
        }
    }
    return true;
}

static bool check_reads(const struct graph *graph, const struct mp_lists *reads, size_t op,
                        struct mp_error *error)
{
    MP_FOR_LIST (i, reads, op) {
        uint32_t producer = graph->buffers[i].producer;
        if (producer != GRAPH_NONE && producer > op)
            return mp_fail_at(error, MP_INVALID, i,
                              "op %s reads %s before its producer %s; list the producer first, or "
                              "use the order \"best\"",
                              graph_quote_op(graph, op).text, graph_quote(graph, i).text,
                              graph_quote_op(graph, producer).text);
    }
    return true;
}

static bool check_listing(const struct graph *graph, struct mp_error *error)
{
    for (size_t op = 0; op < graph->op_count; op++) {
        if (!check_reads(graph, &graph->inputs, op, error) ||
            !check_reads(graph, &graph->shape_inputs, op, error))
            return false;
        MP_FOR_LIST (earlier, &graph->after, op)
            if (earlier > op)
                return mp_fail(error, MP_INVALID,
                               "op %s is to run after %s, but is listed before it",
                               graph_quote_op(graph, op).text, graph_quote_op(graph, earlier).text);
    }
    return true;
}

bool dependencies_resolve(struct graph *graph, struct mp_error *error)
{
    if (!find_needs(graph))
        return mp_fail_allocation(error);
    struct mp_lists waits;
    dependencies_with_streams(graph, &waits);
    bool acyclic = find_sequence(graph, &waits, error);
    mp_lists_clear(&waits);
    return acyclic && (graph->order != MP_LISTED || check_listing(graph, error));
}
