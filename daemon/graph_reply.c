#include "daemon/graph_reply.h"

#include "daemon/planner/graph/timeline.h"
#include "proto/array.h"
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
    mp_put_array(writer, graph->buffer_count);
    for (size_t i = 0; i < graph->buffer_count; i++) {
        struct mp_list steps = mp_list_at(&timeline->lasts, graph->buffers[i].base);
        size_t count = steps.count == 1 && (steps.items[0] == 0 || steps.items[0] == timeline->end)
                           ? 0
                           : steps.count;
        mp_put_array(writer, count);
        for (size_t k = 0; k < count; k++)
            mp_put_number(writer, timeline->sequence[steps.items[k] - 1]);
    }
}

/* Read off the offsets, so that a plan that is sent again gets the same. */
static void find_heirs(const struct timeline *timeline, const uint64_t *offsets, uint64_t *heirs)
{
    const struct graph *graph = timeline->graph;
    for (size_t i = 0; i < graph->buffer_count; i++)
        heirs[i] = MP_NONE;
    for (size_t op = 0; op < graph->op_count; op++) {
        for (size_t pair = 0; pair < mp_list_at(&graph->in_place, op).count / 2; pair++) {
            struct handover handover;
            if (timeline_handover(timeline, op, pair, &handover) &&
                offsets[handover.from] + (uint64_t)handover.shift == offsets[handover.to])
                heirs[handover.from] = handover.to;
        }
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
    for (size_t i = 0; i < count; i++)
        column[i] = graph->buffers[i].base;
    mp_put_numbers(key(pairs, "bases"), column, count);
    find_heirs(timeline, offsets, column);
    mp_put_numbers(key(pairs, "heirs"), column, count);
    put_last_ops(key(pairs, "last_ops"), timeline);
}

static void put_ops(struct pairs *pairs, const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    mp_put_text(key(pairs, "order"), mp_order_names[graph->order]);
    mp_put_names(key(pairs, "ops"), &graph->op_ids);
    mp_put_array(key(pairs, "sequence"), graph->op_count);
    for (size_t position = 0; position < graph->op_count; position++)
        mp_put_number(pairs->writer, timeline->sequence[position]);
    mp_put_lists(key(pairs, "inputs"), &graph->inputs);
    mp_put_lists(key(pairs, "outputs"), &graph->outputs);
    mp_put_lists(key(pairs, "workspaces"), &graph->workspaces);
    mp_put_lists(key(pairs, "predecessors"), &timeline->predecessors);
}

unsigned graph_put_plan(struct mp_writer *writer, const struct graph *graph,
                        const uint32_t *sequence, const uint64_t *offsets)
{
    struct pairs pairs = {writer, 0};
    struct timeline timeline;
    struct mp_error error;
    MP_AUTO_FREE uint64_t *column = mp_new_array(graph->buffer_count, sizeof *column);
    if (timeline_build(&timeline, graph, sequence, &error) && column) {
        put_buffers(&pairs, &timeline, offsets, column);
        put_ops(&pairs, &timeline);
    } else {
        writer->failed = true;
    }
    timeline_clear(&timeline);
    return pairs.count;
}
