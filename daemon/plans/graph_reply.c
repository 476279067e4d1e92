#include "daemon/plans/graph_reply.h"

#include "daemon/planner/graph/timeline.h"
#include "proto/array.h"
#include "proto/numbers.h"
#include "proto/problem_codec.h"

struct pairs {
    struct mp_writer *writer;
    unsigned count;
};

static struct mp_writer *key(struct pairs *pairs, const char *name)
{
    pairs->count++;
    mp_put_text(pairs->writer, name);
    return pairs->writer;
}

static void put_last_ops(struct mp_writer *writer, const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    struct mp_lists ops = {0};
    for (size_t i = 0; i < graph->buffer_count; i++) {
        MP_FOR_LIST (step, &timeline->lasts, graph->buffers[i].base)
            if (step != 0 && step != timeline->end)
                mp_lists_add(&ops, timeline->sequence[step - 1]);
        mp_lists_close(&ops);
    }
    mp_put_lists(writer, &ops);
    mp_lists_clear(&ops);
}

/* A plan that has been verified lets two bases of one op share bytes only by a permission. */
static void note_heirs(const struct graph *graph, struct mp_list pairs, const uint8_t *pools,
                       const uint64_t *offsets, uint32_t *heirs)
{
    for (size_t k = 0; k < pairs.count; k += 2) {
        uint32_t to = graph->buffers[pairs.items[k]].base;
        uint32_t from = graph->buffers[pairs.items[k + 1]].base;
        if (to == from || !graph_owns_bytes(graph, to) || !graph_owns_bytes(graph, from) ||
            (pools && pools[to] != pools[from]))
            continue;
        if (larger(offsets[to], offsets[from]) < smaller(offsets[to] + graph->buffers[to].size,
                                                         offsets[from] + graph->buffers[from].size))
            heirs[from] = to;
    }
}

/* Read off the offsets, so that a plan that is sent again gets the same. */
static void find_heirs(const struct graph *graph, const uint8_t *pools, const uint64_t *offsets,
                       uint32_t *heirs)
{
    for (size_t i = 0; i < graph->buffer_count; i++)
        heirs[i] = GRAPH_NONE;
    for (size_t op = 0; op < graph->op_count; op++) {
        note_heirs(graph, mp_list_at(&graph->in_place, op), pools, offsets, heirs);
        if (graph_overlap_count(graph, op) > 0)
            note_heirs(graph, mp_list_at(&graph->overlaps, op), pools, offsets, heirs);
    }
}

static void put_buffers(struct pairs *pairs, const struct timeline *timeline,
                        const uint64_t *offsets, uint64_t *column)
{
    const struct graph *graph = timeline->graph;
    size_t count = graph->buffer_count;
    mp_put_numbers(key(pairs, "offsets"), offsets, count);
    mp_put_names(key(pairs, "ids"), &graph->ids);
    for (size_t i = 0; i < count; i++)
        column[i] = graph->buffers[i].size;
    mp_put_numbers(key(pairs, "sizes"), column, count);
    for (size_t i = 0; i < count; i++)
        column[i] = timeline_lifetime(timeline, i).lower;
    mp_put_numbers(key(pairs, "lowers"), column, count);
    for (size_t i = 0; i < count; i++)
        column[i] = timeline_lifetime(timeline, i).upper;
    mp_put_numbers(key(pairs, "uppers"), column, count);
}

static void put_relations(struct pairs *pairs, const struct timeline *timeline,
                          const uint8_t *pools, const uint64_t *offsets, uint32_t *indexes)
{
    size_t count = timeline->graph->buffer_count;
    for (size_t i = 0; i < count; i++)
        indexes[i] = timeline->graph->buffers[i].base;
    mp_put_words(key(pairs, "bases"), indexes, count);
    find_heirs(timeline->graph, pools, offsets, indexes);
    mp_put_words(key(pairs, "heirs"), indexes, count);
    put_last_ops(key(pairs, "last_ops"), timeline);
}

static void put_ops(struct pairs *pairs, const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    mp_put_text(key(pairs, "order"), mp_order_names[graph->order]);
    mp_put_names(key(pairs, "ops"), &graph->op_ids);
    mp_put_words(key(pairs, "sequence"), timeline->sequence, graph->op_count);
    mp_put_lists(key(pairs, "inputs"), &graph->inputs);
    mp_put_lists(key(pairs, "outputs"), &graph->outputs);
    mp_put_lists(key(pairs, "workspaces"), &graph->workspaces);
    mp_put_lists(key(pairs, "predecessors"), &timeline->predecessors);
}

unsigned graph_put_plan(struct mp_writer *writer, const struct graph *graph,
                        const uint32_t *sequence, const uint8_t *pools, const uint64_t *offsets)
{
    struct pairs pairs = {writer, 0};
    struct timeline timeline;
    struct mp_error error;
    MP_AUTO_FREE uint64_t *column = mp_new_array(graph->buffer_count, sizeof *column);
    MP_AUTO_FREE uint32_t *indexes = mp_new_array(graph->buffer_count, sizeof *indexes);
    if (timeline_build(&timeline, graph, sequence, &error) && column && indexes) {
        put_buffers(&pairs, &timeline, offsets, column);
        put_relations(&pairs, &timeline, pools, offsets, indexes);
        put_ops(&pairs, &timeline);
    } else {
        writer->failed = true;
    }
    timeline_clear(&timeline);
    return pairs.count;
}
