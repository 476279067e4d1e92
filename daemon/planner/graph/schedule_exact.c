/* What is live depends only on which ops have finished, so each such set is solved once. */
#include "daemon/planner/graph/schedule_parts.h"
#include "proto/array.h"
#include "proto/limits.h"
#include "proto/numbers.h"

enum {
    MOST_OPS = 18,
    MOST_WORK = 40000000,
};

struct outlook {
    uint64_t peak; /* the least that the remaining ops can do with */
    uint32_t next;
    bool known;
};

struct exact {
    struct scheduler *scheduler;
    uint32_t before[MOST_OPS]; /* sets of ops */
    struct outlook *outlooks;  /* per set of finished ops */
    uint64_t work_limit;
};

static bool solve(struct exact *exact, uint32_t finished)
{
    struct tally *tally = &exact->scheduler->tally;
    const struct graph *graph = tally->graph;
    if (exact->outlooks[finished].known)
        return true;
    if (tally->work > exact->work_limit || scheduler_stopped(exact->scheduler))
        return false;

    struct outlook best = {.peak = MP_NONE, .known = true};
    for (size_t i = 0; i < graph->op_count; i++) {
        uint32_t op = graph->sequence[i], then = finished | 1U << op;
        if (then == finished || (exact->before[op] & ~finished))
            continue;
        uint64_t peak = tally_run(tally, op);
        if (peak < best.peak) {
            if (!solve(exact, then))
                return false;
            peak = larger(peak, exact->outlooks[then].peak);
        }
        tally_undo(tally, op);
        if (peak < best.peak) {
            best.peak = peak;
            best.next = op;
        }
    }
    exact->outlooks[finished] = best;
    return true;
}

bool schedule_exactly(struct scheduler *scheduler, const struct mp_lists *before,
                      uint32_t *sequence, uint64_t *peak)
{
    size_t count = scheduler->graph->op_count;
    *peak = MP_NONE;
    if (count > MOST_OPS)
        return true;
    uint32_t all = (1U << count) - 1;
    MP_AUTO_FREE struct outlook *outlooks = mp_new_array(all + 1, sizeof *outlooks);
    if (!outlooks)
        return false;
    struct exact exact = {scheduler, {0}, outlooks, scheduler->tally.work + MOST_WORK};
    for (size_t op = 0; op < count; op++)
        MP_FOR_LIST (earlier, before, op)
            exact.before[op] |= 1U << earlier;

    tally_reset(&scheduler->tally);
    outlooks[all] = (struct outlook){.peak = scheduler->tally.ends, .known = true};
    if (!solve(&exact, 0))
        return true;
    *peak = outlooks[0].peak;
    for (uint32_t finished = 0; sequence && finished != all; finished |= 1U << *sequence++)
        *sequence = outlooks[finished].next;
    return true;
}
