/*
 * In every sequence, a base is live at an op if the op uses it, or needs one of its users and is
 * needed by another. One pass over the graph settles that for a batch of ops, a bit for each.
 */
#include "daemon/planner/graph/schedule_parts.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    BATCH = 64,
    MOST_WORK = 4000000, /* but there is always one batch */
};

/* The ops of the batch that an op, or some user of a base, is certain to precede and to follow. */
struct relation {
    uint64_t precedes, follows;
    uint64_t is;
};

static void relate_ops(const struct graph *graph, struct relation *ops)
{
    for (size_t i = 0; i < graph->op_count; i++) {
        uint32_t op = graph->sequence[i];
        MP_FOR_LIST (earlier, &graph->needs, op)
            ops[op].follows |= ops[earlier].follows | ops[earlier].is;
    }
    for (size_t i = graph->op_count; i-- > 0;) {
        uint32_t op = graph->sequence[i];
        MP_FOR_LIST (earlier, &graph->needs, op)
            ops[earlier].precedes |= ops[op].precedes | ops[op].is;
    }
}

static struct relation relate_base(const struct graph *graph, const struct relation *ops,
                                   size_t base)
{
    struct relation relation = {
        .precedes = graph->buffers[base].from_start ? UINT64_MAX : 0,
        .follows = graph->buffers[base].to_end ? UINT64_MAX : 0,
    };
    MP_FOR_LIST (user, &graph->users, base) {
        relation.precedes |= ops[user].precedes;
        relation.follows |= ops[user].follows;
        relation.is |= ops[user].is;
    }
    return relation;
}

static uint64_t bound_batch(struct tally *tally, const struct sort_item *batch, size_t count,
                            struct relation *ops, struct relation *bases)
{
    const struct graph *graph = tally->graph;
    memset(ops, 0, graph->op_count * sizeof *ops);
    for (size_t bit = 0; bit < count; bit++)
        ops[batch[bit].index].is = UINT64_C(1) << bit;
    relate_ops(graph, ops);

    uint64_t live[BATCH] = {0}, bound = 0;
    for (size_t base = 0; base < graph->buffer_count; base++) {
        bases[base] = relate_base(graph, ops, base);
        for (uint64_t bits = bases[base].is | (bases[base].precedes & bases[base].follows); bits;
             bits &= bits - 1)
            live[__builtin_ctzll(bits)] += tally->usages[base].size;
    }
    for (size_t bit = 0; bit < count; bit++) {
        /* The case that is kindest to in-place pairs: only what is certain stands in their way. */
        MP_FOR_LIST (base, &graph->uses, batch[bit].index) {
            tally->usages[base].finished = bases[base].precedes >> bit & 1;
            tally->usages[base].unfinished = 1 + (bases[base].follows >> bit & 1);
        }
        bound = larger(bound, live[bit] - tally_saving(tally, batch[bit].index));
    }
    return bound;
}

/* The most that one op needs for itself, beside the bases that are always live. */
static uint64_t bound_single_ops(struct tally *tally)
{
    const struct graph *graph = tally->graph;
    uint64_t always = 0, most = 0;
    for (size_t base = 0; base < graph->buffer_count; base++) {
        const struct graph_buffer *buffer = &graph->buffers[base];
        tally->usages[base].finished = buffer->from_start;
        tally->usages[base].unfinished = 1U + buffer->to_end;
        always += buffer->from_start && buffer->to_end ? tally->usages[base].size : 0;
    }
    for (uint32_t op = 0; op < graph->op_count; op++) {
        uint64_t own = 0;
        MP_FOR_LIST (base, &graph->uses, op)
            if (!graph->buffers[base].from_start || !graph->buffers[base].to_end)
                own += tally->usages[base].size;
        most = larger(most, own - tally_saving(tally, op));
    }
    return always + most;
}

bool schedule_bound(struct scheduler *scheduler, const uint32_t *sequence, uint64_t *bound)
{
    const struct graph *graph = scheduler->graph;
    struct tally *tally = &scheduler->tally;
    size_t count = graph->op_count;
    MP_AUTO_FREE struct sort_item *highest = mp_new_array(2 * count, sizeof *highest);
    MP_AUTO_FREE struct relation *ops = mp_new_array(count, sizeof *ops);
    MP_AUTO_FREE struct relation *bases = mp_new_array(graph->buffer_count, sizeof *bases);
    if (!highest || !ops || !bases)
        return false;

    tally_reset(tally);
    for (size_t i = 0; i < count; i++)
        highest[i] = (struct sort_item){~tally_run(tally, sequence[i]), sequence[i]};
    sort_items(highest, count);
    *bound = larger(tally->ends, bound_single_ops(tally));

    /* No op can prove more than it needs in this sequence. */
    for (size_t i = 0, work = 0;
         i < count && ~highest[i].key > *bound && work < MOST_WORK && !scheduler_stopped(scheduler);
         i += BATCH) {
        *bound =
            larger(*bound, bound_batch(tally, highest + i, smaller(BATCH, count - i), ops, bases));
        work += count + graph->buffer_count + graph->needs.item_count + graph->uses.item_count;
    }
    return true;
}
