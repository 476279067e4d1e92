#include "daemon/planner/graph/schedule.h"

#include "daemon/planner/graph/schedule_parts.h"
#include "proto/array.h"
#include "proto/limits.h"

#include <string.h>

#define UNKNOWN_WRITER (GRAPH_NONE - 1)

static void scheduler_clear(struct scheduler *scheduler)
{
    free(scheduler->tally.usages);
    mp_lists_clear(&scheduler->before);
    mp_lists_clear(&scheduler->behind);
}

/* The producer of the tensor, or else of the nearest one that it is a view of. */
static uint32_t find_writer(const struct graph *graph, uint32_t *writers, uint32_t tensor)
{
    uint32_t known = tensor;
    while (writers[known] == UNKNOWN_WRITER)
        known = graph->buffers[known].view_of;
    for (; tensor != known; tensor = graph->buffers[tensor].view_of)
        writers[tensor] = writers[known];
    return writers[known];
}

/* A view adds no dependency, but moving its reader ahead of its writer would change the result. */
static bool list_precedence(struct scheduler *scheduler)
{
    const struct graph *graph = scheduler->graph;
    MP_AUTO_FREE uint32_t *writers = mp_new_array(graph->buffer_count, sizeof *writers);
    MP_AUTO_FREE uint32_t *positions = mp_new_array(graph->op_count, sizeof *positions);
    if (!writers || !positions)
        return false;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        bool borrows = buffer->producer == GRAPH_NONE && buffer->view_of != GRAPH_NONE;
        writers[i] = borrows ? UNKNOWN_WRITER : buffer->producer;
    }
    for (uint32_t i = 0; i < graph->op_count; i++)
        positions[graph->sequence[i]] = i;

    for (uint32_t op = 0; op < graph->op_count; op++) {
        MP_FOR_LIST (earlier, &graph->needs, op)
            mp_lists_add(&scheduler->before, earlier);
        MP_FOR_LIST (input, &graph->inputs, op) {
            uint32_t writer = find_writer(graph, writers, input);
            if (writer != graph->buffers[input].producer && positions[writer] < positions[op])
                mp_lists_add(&scheduler->before, writer);
        }
        mp_lists_close(&scheduler->before);
    }
    if (scheduler->before.failed)
        return false;
    mp_lists_invert(&scheduler->behind, &scheduler->before, graph->op_count);
    return !scheduler->behind.failed;
}

struct leader {
    uint32_t *sequence;
    uint64_t peak;
};

static void challenge(struct scheduler *scheduler, struct leader *leader, const uint32_t *sequence)
{
    uint64_t peak = tally_peak(&scheduler->tally, sequence);
    if (peak < leader->peak) {
        leader->peak = peak;
        memcpy(leader->sequence, sequence, scheduler->graph->op_count * sizeof *sequence);
    }
}

static bool race(struct scheduler *scheduler, uint32_t *sequence, uint64_t *bound)
{
    const struct graph *graph = scheduler->graph;
    MP_AUTO_FREE uint32_t *trial = mp_new_array(graph->op_count, sizeof *trial);
    if (!trial)
        return false;
    struct leader leader = {sequence, MP_NONE};
    challenge(scheduler, &leader, graph->sequence);

    if (!schedule_exactly(scheduler, &scheduler->before, trial, bound))
        return false;
    if (*bound != MP_NONE) {
        challenge(scheduler, &leader, trial);
        /* The bound must also hold for the sequences that only list_precedence rules out. */
        if (scheduler->before.item_count > graph->needs.item_count &&
            !schedule_exactly(scheduler, &graph->needs, NULL, bound))
            return false;
        return *bound != MP_NONE || schedule_bound(scheduler, sequence, bound);
    }

    for (enum schedule_rule rule = 0; rule < SCHEDULE_RULES && !scheduler_stopped(scheduler);
         rule++) {
        if (!schedule_by_rule(scheduler, rule, trial))
            return false;
        challenge(scheduler, &leader, trial);
    }
    memcpy(trial, sequence, graph->op_count * sizeof *trial);
    if (!schedule_bound(scheduler, sequence, bound) || !schedule_polish(scheduler, *bound, trial))
        return false;
    challenge(scheduler, &leader, trial);
    return true;
}

bool schedule_best(const struct graph *graph, struct cutoff cutoff, uint32_t *sequence,
                   uint64_t *bound, struct mp_error *error)
{
    __attribute__((cleanup(scheduler_clear))) struct scheduler scheduler = {
        .graph = graph,
        .cutoff = cutoff,
        .tally = {.graph = graph,
                  .usages = mp_new_array(graph->buffer_count, sizeof(struct usage))},
    };
    return (scheduler.tally.usages && list_precedence(&scheduler) &&
            race(&scheduler, sequence, bound)) ||
           mp_fail_allocation(error);
}
