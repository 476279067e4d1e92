#include "daemon/planner/graph/schedule_tally.h"

#include "proto/numbers.h"

void tally_reset(struct tally *tally)
{
    const struct graph *graph = tally->graph;
    uint64_t at_start = 0, at_end = 0;
    tally->live = 0;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        struct usage usage = {
            .size = graph_owns_bytes(graph, i) ? buffer->size : 0,
            .finished = buffer->from_start,
            .unfinished = (uint32_t)mp_list_at(&graph->users, i).count + buffer->to_end,
        };
        tally->usages[i] = usage;
        tally->live += usage.finished && usage.unfinished ? usage.size : 0;
        at_start += usage.finished || !usage.unfinished ? usage.size : 0;
        at_end += buffer->to_end ? usage.size : 0;
    }
    tally->ends = larger(at_start, at_end);
}

static struct usage *usage_of(const struct tally *tally, uint32_t tensor)
{
    return &tally->usages[tally->graph->buffers[tensor].base];
}

static uint64_t count_once(struct usage *usage)
{
    uint64_t bytes = usage->counted ? 0 : usage->size;
    usage->counted = true;
    return bytes;
}

/* The bytes of the bases on one side of the usable pairs, or if less, all that the pairs share. */
static uint64_t side_bytes(struct tally *tally, uint32_t op, size_t count, bool of_inputs)
{
    const struct graph *graph = tally->graph;
    uint64_t bytes = 0, shared = 0;
    for (size_t k = 0; k < count; k++) {
        struct graph_overlap pair = graph_permission_at(graph, op, k);
        struct usage *output = usage_of(tally, pair.output), *input = usage_of(tally, pair.input);
        if (output == input || output->finished != 0 || input->unfinished != 1)
            continue;
        bytes += count_once(of_inputs ? input : output);
        shared +=
            smaller(UINT64_MAX - shared, pair.lead ? graph_overlap_reach(graph, pair) : UINT64_MAX);
    }
    for (size_t k = 0; k < count; k++) {
        struct graph_overlap pair = graph_permission_at(graph, op, k);
        usage_of(tally, of_inputs ? pair.input : pair.output)->counted = false;
    }
    return smaller(bytes, shared);
}

uint64_t tally_saving(struct tally *tally, uint32_t op)
{
    size_t count = graph_permission_count(tally->graph, op);
    tally->work += 2 * count;
    return count ? smaller(side_bytes(tally, op, count, false), side_bytes(tally, op, count, true))
                 : 0;
}

uint64_t tally_run(struct tally *tally, uint32_t op)
{
    uint64_t saving = tally_saving(tally, op), during = tally->live, freed = 0;
    struct mp_list bases = mp_list_at(&tally->graph->uses, op);
    for (size_t k = 0; k < bases.count; k++) {
        struct usage *usage = &tally->usages[bases.items[k]];
        during += usage->finished++ == 0 ? usage->size : 0;
        freed += --usage->unfinished == 0 ? usage->size : 0;
    }
    tally->live = during - freed;
    tally->work += 1 + bases.count;
    return during - saving;
}

void tally_undo(struct tally *tally, uint32_t op)
{
    MP_FOR_LIST (base, &tally->graph->uses, op) {
        struct usage *usage = &tally->usages[base];
        tally->live += usage->unfinished++ == 0 ? usage->size : 0;
        tally->live -= --usage->finished == 0 ? usage->size : 0;
    }
}

uint64_t tally_peak(struct tally *tally, const uint32_t *sequence)
{
    tally_reset(tally);
    uint64_t peak = tally->ends;
    for (size_t i = 0; i < tally->graph->op_count; i++)
        peak = larger(peak, tally_run(tally, sequence[i]));
    return peak;
}
