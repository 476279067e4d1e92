/*
 * Local search. A move takes an op across a window of the sequence, with whatever is tied to it.
 * Outside the window the same ops have finished, so nothing changes there.
 */
#include "daemon/planner/graph/schedule_parts.h"
#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    WINDOW_SCALES = 8,
    WIDEST = 2 << WINDOW_SCALES,
    MOST_WORK = 4000000,
    MOST_IDLE_SWEEPS = 30,
};

struct polish {
    struct scheduler *scheduler;
    uint32_t *sequence;
    uint64_t *heights; /* per position: the live bytes */
    bool *moving;      /* per op */
    uint64_t peak;
    struct random random;
    uint32_t moved[WIDEST]; /* the window as it would be */
};

/* Steep, so that it follows the peak, yet it rewards lowering one of several equal peaks. */
static double cost_of(const struct polish *polish, uint64_t height)
{
    double cost = (double)height / (double)polish->peak;
    cost *= cost;
    cost *= cost;
    return cost * cost;
}

static bool is_tied(const struct polish *polish, const struct mp_lists *ties, uint32_t op)
{
    polish->scheduler->tally.work += 1 + mp_list_at(ties, op).count;
    MP_FOR_LIST (other, ties, op)
        if (polish->moving[other])
            return true;
    return false;
}

/* Moves the first op to the end with those that need it, or the last to the front likewise. */
static void rearrange(struct polish *polish, const uint32_t *window, size_t width, bool delay)
{
    const struct mp_lists *ties = delay ? &polish->scheduler->before : &polish->scheduler->behind;
    size_t movers = 0;
    for (size_t k = 0; k < width; k++) {
        uint32_t op = window[delay ? k : width - 1 - k];
        polish->moving[op] = k == 0 || is_tied(polish, ties, op);
        movers += polish->moving[op];
    }
    size_t front = 0, back = delay ? width - movers : movers;
    for (size_t k = 0; k < width; k++) {
        polish->moved[polish->moving[window[k]] == delay ? back++ : front++] = window[k];
        polish->moving[window[k]] = false;
    }
}

/* The tally stands at `first`, before and after. Returns whether the cost fell. */
static bool try_move(struct polish *polish, size_t first, size_t width, bool delay)
{
    struct tally *tally = &polish->scheduler->tally;
    const uint32_t *moved = polish->moved;
    uint64_t heights[WIDEST];
    rearrange(polish, polish->sequence + first, width, delay);
    if (moved[0] == polish->sequence[first] &&
        moved[width - 1] == polish->sequence[first + width - 1])
        return false;

    double gain = 0;
    size_t count = 0;
    bool fits = true;
    for (; count < width && fits; count++) {
        heights[count] = tally_run(tally, moved[count]);
        fits = heights[count] <= polish->peak;
        gain += cost_of(polish, polish->heights[first + count]) - cost_of(polish, heights[count]);
    }
    while (count > 0)
        tally_undo(tally, moved[--count]);
    if (!fits || gain < 0)
        return false;
    memcpy(polish->sequence + first, moved, width * sizeof *moved);
    memcpy(polish->heights + first, heights, width * sizeof *heights);
    return gain > 1e-9;
}

/* Tries a move from each position whose window reaches a high point. */
static bool sweep(struct polish *polish, uint64_t work_limit)
{
    struct tally *tally = &polish->scheduler->tally;
    size_t count = tally->graph->op_count, high = 0;
    bool gained = false;
    tally_reset(tally);
    for (size_t i = 0; i + 1 < count && tally->work < work_limit; i++) {
        high = larger(high, i);
        while (high < count && polish->heights[high] < polish->peak - polish->peak / 8)
            high++;
        uint32_t scale = 2U << random_below(&polish->random, WINDOW_SCALES);
        size_t width = smaller(2 + random_below(&polish->random, scale), count - i);
        if (high < i + width)
            gained |= try_move(polish, i, width, random_below(&polish->random, 2));
        tally_run(tally, polish->sequence[i]);
    }
    polish->peak = tally->ends;
    for (size_t i = 0; i < count; i++)
        polish->peak = larger(polish->peak, polish->heights[i]);
    tally->work += tally->graph->buffer_count;
    return gained;
}

bool schedule_polish(struct scheduler *scheduler, uint64_t bound, uint32_t *sequence)
{
    struct tally *tally = &scheduler->tally;
    size_t count = scheduler->graph->op_count;
    MP_AUTO_FREE uint64_t *heights = mp_new_array(count, sizeof *heights);
    MP_AUTO_FREE bool *moving = mp_new_array(count, sizeof *moving);
    if (!heights || !moving)
        return false;
    tally_reset(tally);
    struct polish polish = {scheduler, sequence, heights, moving, tally->ends, {0}, {0}};
    for (size_t i = 0; i < count; i++) {
        heights[i] = tally_run(tally, sequence[i]);
        polish.peak = larger(polish.peak, heights[i]);
    }

    uint64_t work_limit = tally->work + MOST_WORK;
    for (int idle = 0; idle < MOST_IDLE_SWEEPS && polish.peak > bound && tally->work < work_limit &&
                       !scheduler_stopped(scheduler);)
        idle = sweep(&polish, work_limit) ? 0 : idle + 1;
    return true;
}
