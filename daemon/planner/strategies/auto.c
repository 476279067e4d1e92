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

typedef bool stage(struct planning *planning, struct mp_error *error);

static bool is_small(const struct mp_problem *problem)
{
    return problem->count + problem->gap_count <= AUTO_TRIES_BEST_UP_TO;
}

static bool plan_first(struct planning *planning, struct mp_error *error)
{
    /* A skyline loses the space below a pin that is in a buffer's way. First-fit fills it. */
    return plan_skylines(planning, error) &&
           (planning->pin_count == 0 || planning_is_settled(planning) ||
            plan_first_fit(planning, COMPACT, error));
}

static bool plan_best_if_small(struct planning *planning, struct mp_error *error)
{
    return !is_small(planning->problem) || plan_best(planning, error);
}

bool plan_auto(struct planning *planning, struct mp_error *error)
{
    /* `best` is only a safeguard, and the race usually settles sooner. But it spends any time
     * limit. */
    bool timed = planning->deadline_ms != MP_NONE;
    stage *const stages[] = {plan_first, timed ? plan_best_if_small : plan_by_race,
                             timed ? plan_by_race : plan_best_if_small};
    for (size_t k = 0; k < MP_COUNT_OF(stages) && !planning_is_settled(planning); k++)
        if (!stages[k](planning, error))
            return false;
    return true;
}
