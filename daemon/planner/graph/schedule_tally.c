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

/* The bytes of the bases on one side of the usable pairs: 0 for outputs, 1 for inputs. */
static uint64_t side_bytes(struct tally *tally, struct mp_list pairs, size_t side)
{
    uint64_t bytes = 0;
    for (size_t k = 0; k < pairs.count; k += 2) {
        struct usage *pair[] = {usage_of(tally, pairs.items[k]),
                                usage_of(tally, pairs.items[k + 1])};
        if (pair[0] != pair[1] && pair[0]->finished == 0 && pair[1]->unfinished == 1 &&
            !pair[side]->counted) {
            pair[side]->counted = true;
            bytes += pair[side]->size;
        }
    }
    for (size_t k = side; k < pairs.count; k += 2)
        usage_of(tally, pairs.items[k])->counted = false;
    return bytes;
}

uint64_t tally_saving(struct tally *tally, uint32_t op)
{
    struct mp_list pairs = mp_list_at(&tally->graph->in_place, op);
    tally->work += pairs.count;
    return pairs.count ? smaller(side_bytes(tally, pairs, 0), side_bytes(tally, pairs, 1)) : 0;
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
