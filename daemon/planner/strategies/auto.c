#include "daemon/planner/strategies/auto.h"

#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/skyline.h"
#include "daemon/planner/search/race.h"
#include "proto/array.h"

/* Each puts first, in its own way, the buffers that would be hardest to fit in later. */
enum priority {
    SECTIONS_SPANNED,
    STEPS_SPANNED,
    AREA,
    PRESSURE,
    PRIORITIES,
};

enum {
    PRESSURE_SQUARINGS = 4, /* (load / bound)^16: only nearly full sections count */
};

/* Entry s is the summed pressure of the sections before s. */
static void sum_pressure(const struct planning *planning, double *pressure_before)
{
    for (size_t s = 0; s < planning->sections.count; s++) {
        double pressure = (double)planning->sections.load[s] / (double)planning->bound.bytes;
        for (int k = 0; k < PRESSURE_SQUARINGS; k++)
            pressure *= pressure;
        pressure_before[s + 1] = pressure_before[s] + pressure;
    }
}

static double priority_of(const struct planning *planning, size_t index, enum priority priority,
                          const double *pressure_before)
{
    if (!has_pieces(&planning->sections, index))
        return 0;
    const struct mp_buffer *buffer = &planning->problem->buffers[index];
    struct piece span = whole_span(&planning->sections, index);
    switch (priority) {
    case SECTIONS_SPANNED:
        return span.end - span.first;
    case STEPS_SPANNED:
        return (double)(buffer->upper - buffer->lower);
    case AREA:
        return (double)buffer->size * (span.end - span.first);
    default:
        return pressure_before[span.end] - pressure_before[span.first];
    }
}

static bool try_priorities(struct planning *planning, struct skyline *skyline,
                           struct mp_error *error)
{
    size_t count = planning->problem->count;
    MP_AUTO_FREE double *priorities = mp_new_array(count, sizeof *priorities);
    MP_AUTO_FREE double *pressure_before =
        mp_new_array(planning->sections.count + 1, sizeof *pressure_before);
    if (!priorities || !pressure_before)
        return mp_fail_allocation(error);
    sum_pressure(planning, pressure_before);

    for (int priority = 0; priority < PRIORITIES && !planning_is_settled(planning); priority++) {
        for (size_t i = 0; i < count; i++)
            priorities[i] = priority_of(planning, i, (enum priority)priority, pressure_before);
        if (!skyline_pass(skyline, priorities, planning->trial, error))
            return false;
        planning_offer(planning, "auto");
    }
    return true;
}

bool plan_skylines(struct planning *planning, struct mp_error *error)
{
    struct skyline *skyline = skyline_new(planning);
    bool planned = skyline ? try_priorities(planning, skyline, error) : mp_fail_allocation(error);
    skyline_free(skyline);
    return planned;
}

enum {
    NEAR_BOUND = 4, /* at most 1/this above it */
    QUICK_WORK_PER_PIECE = 200,
    COMPACT_WORK = 2000000000,
};

typedef bool stage(struct planning *planning, struct mp_error *error);

static bool is_small(const struct mp_problem *problem)
{
    return problem->count + problem->gap_count <= AUTO_TRIES_BEST_UP_TO;
}

/* A skyline loses the room in a gap, below a pin and below an aligned buffer. First-fit uses it. */
static bool skyline_loses_room(const struct planning *planning)
{
    const struct sections *sections = &planning->sections;
    for (size_t i = 0; i < planning->problem->count; i++)
        if (has_pieces(sections, i) &&
            (pieces_end(sections, i) - pieces_begin(sections, i) > 1 ||
             planning->problem->buffers[i].alignment != sections->common_alignment))
            return true;
    return planning->pin_count > 0;
}

static uint64_t quick_budget(const struct planning *planning)
{
    return QUICK_WORK_PER_PIECE * (uint64_t)planning->sections.piece_count;
}

/* The time limit waits for a plan that is near the bound, or else for a quick form of "compact". */
static bool plan_first(struct planning *planning, struct mp_error *error)
{
    bool finished = plan_skylines(planning, error);
    uint64_t deadline_ms = planning->deadline_ms;
    if (!finished && error->code != MP_UNDECIDED)
        return false;
    if (deadline_ms == MP_NONE || planning_is_settled(planning) ||
        planning->peak - planning->proved <= planning->proved / NEAR_BOUND)
        return finished;
    planning->deadline_ms = MP_NONE;
    uint64_t budget = quick_budget(planning);
    bool fitted = plan_first_fit_within(planning, COMPACT, budget, error);
    planning->deadline_ms = deadline_ms;
    return fitted && finished;
}

static bool plan_compact(struct planning *planning, struct mp_error *error)
{
    uint64_t budget = COMPACT_WORK + quick_budget(planning);
    return plan_first_fit_within(planning, COMPACT, budget, error);
}

static bool plan_best_if_small(struct planning *planning, struct mp_error *error)
{
    return !is_small(planning->problem) || plan_best(planning, error);
}

bool plan_auto(struct planning *planning, struct mp_error *error)
{
    /* First-fit is mostly a safeguard: the race settles sooner, but spends any time limit. */
    static stage *const timed[] = {plan_first, plan_compact, plan_best_if_small, plan_by_race};
    static stage *const roomy[] = {plan_first, plan_compact, plan_by_race, plan_best_if_small};
    static stage *const plain[] = {plan_first, plan_by_race, plan_compact, plan_best_if_small};
    stage *const *stages = timed;
    if (planning->deadline_ms == MP_NONE)
        stages = skyline_loses_room(planning) ? roomy : plain;
    for (size_t k = 0; k < MP_COUNT_OF(plain) && !planning_is_settled(planning); k++)
        if (!stages[k](planning, error))
            return false;
    return true;
}
