#include "daemon/planner/search/lane.h"

#include "proto/array.h"
#include "proto/numbers.h"

enum {
    WORK_PER_STEP = 100000,
    /* A descent tries to close between 1/2 and 1/2^this of the gap to the bound. */
    FINEST_DESCENT = 5,
    RESTARTS_PER_DESCENT = 7,
};

/* In a settled plan, every offset is a sum of sizes, pins and roundings to an alignment. */
static uint64_t grain_of(const struct mp_problem *problem)
{
    uint64_t grain = 0;
    for (size_t i = 0; i < problem->count && grain != 1; i++)
        grain = common_divisor(common_divisor(grain, problem->buffers[i].size),
                               resting_offset(&problem->buffers[i]));
    for (size_t i = 0; i < problem->count && grain > 1; i++)
        if (grain % problem->buffers[i].alignment != 0 &&
            problem->buffers[i].alignment % grain != 0)
            return 1;
    return larger(grain, 1);
}

bool lane_init(struct lane *lane, const struct planning *planning, const struct blocks *blocks,
               enum role role, uint64_t seed)
{
    *lane = (struct lane){
        .planning = planning,
        .role = role,
        .random = {~seed},
        .search = role == ROLE_REWEIGHT ? NULL : search_new(blocks, seed),
        .reweight = role == ROLE_REWEIGHT ? reweight_new(planning, seed) : NULL,
        .grain = grain_of(planning->problem),
        .target = MP_NONE,
        .offsets = mp_new_array(planning->problem->count, sizeof *lane->offsets),
    };
    return lane->offsets && (lane->search || lane->reweight);
}

void lane_clear(struct lane *lane)
{
    search_free(lane->search);
    reweight_free(lane->reweight);
    free(lane->offsets);
}

void lane_catch_up(struct lane *lane)
{
    lane->peak = lane->planning->peak;
    lane->proved = lane->planning->proved;
}

static void keep_if_better(struct lane *lane, const uint64_t *offsets)
{
    uint64_t peak = planning_peak_of(lane->planning, offsets);
    if (peak < lane->peak) {
        lane->peak = peak;
        memcpy(lane->offsets, offsets, lane->planning->problem->count * sizeof *offsets);
    }
}

/* With alignment, the bound needs one particular buffer on top. The next aligned peak does not. */
static uint64_t lowest_aim(const struct lane *lane)
{
    uint64_t aligned = align_up(lane->proved, lane->planning->sections.common_alignment);
    return aligned < lane->peak && aligned <= lane->planning->options->capacity ? aligned
                                                                                : lane->proved;
}

static uint64_t choose_target(struct lane *lane)
{
    uint64_t capacity = lane->planning->options->capacity;
    if (capacity != MP_NONE && lane->role != ROLE_AIM_AT_BOUND)
        return capacity;
    if (lane->role != ROLE_DESCEND)
        return lowest_aim(lane);
    uint64_t gain =
        (lane->peak - lane->proved) >> (1 + random_below(&lane->random, FINEST_DESCENT));
    /* Growing patience keeps the descent complete. */
    lane->patience = RESTARTS_PER_DESCENT + lane->attempts++ / RESTARTS_PER_DESCENT;
    return larger(lane->proved, (lane->peak - larger(gain, 1)) / lane->grain * lane->grain);
}

static bool needs_new_target(const struct lane *lane)
{
    return lane->target >= lane->peak || lane->target < lane->proved ||
           (lane->patience > 0 && search_restarts(lane->search) >= lane->patience);
}

static void search_a_little(struct lane *lane, uint64_t until)
{
    if (needs_new_target(lane)) {
        lane->target = choose_target(lane);
        search_aim(lane->search, lane->target);
    }
    enum search_outcome outcome =
        search_run(lane->search, smaller(until, lane->work + WORK_PER_STEP));
    lane->work = search_work(lane->search);
    if (outcome == SEARCH_FOUND)
        keep_if_better(lane, search_offsets(lane->search));
    else if (outcome == SEARCH_EXHAUSTED)
        lane->proved = (lane->target / lane->grain + 1) * lane->grain;
}

void lane_step(struct lane *lane, uint64_t until)
{
    if (lane->search) {
        search_a_little(lane, until);
        return;
    }
    const uint64_t *offsets = reweight_pass(lane->reweight, choose_target(lane));
    lane->work += REWEIGHT_WORK_PER_BUFFER * lane->planning->problem->count;
    if (offsets)
        keep_if_better(lane, offsets);
}
