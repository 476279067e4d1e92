#include "daemon/planner/strategies/skylines.h"

#include "daemon/planner/placers/skyline.h"
#include "daemon/planner/strategies/top_layer.h"
#include "proto/array.h"

/* Each puts first, in its own way, the buffers that would be hardest to fit in later. */
enum priority {
    AREA,
    PRESSURE,
    /* In a queue, such as a decoder's caches, these put each buffer right after its forerunner. */
    EARLIEST_START,
    LATEST_END,
    SCARCITY,
    SECTIONS_SPANNED,
    STEPS_SPANNED,
    PRIORITIES,
};

enum {
    HUGE_BUFFERS = 300000,
    /* In haste, 1/this above the bound is near enough after so many passes. */
    NEAR_AFTER_ONE = 1000,
    NEAR_AFTER_TWO = 200,
};

static const double least_room = 0.001; /* of the bound; keeps a full section's scarcity finite */

/* Under PRESSURE the fuller sections count for more, and under SCARCITY little but the fullest. */
static double weight_of(const struct planning *planning, size_t section, enum priority priority)
{
    double fullness = (double)planning->sections.load[section] / (double)planning->bound.bytes;
    return priority == PRESSURE ? fullness * fullness * fullness * fullness
                                : 1 / (1 - fullness + least_room);
}

static double priority_of(const struct planning *planning, size_t index, enum priority priority,
                          const double *weight_before)
{
    if (!has_pieces(&planning->sections, index))
        return 0;
    const struct mp_buffer *buffer = &planning->problem->buffers[index];
    struct piece span = whole_span(&planning->sections, index);
    double sections = (double)planning->sections.count;
    switch (priority) {
    case AREA:
        return (double)buffer->size * (span.end - span.first);
    case EARLIEST_START:
        return (sections - span.first) * sections + span.end;
    case LATEST_END:
        return span.end * sections - span.first;
    case SECTIONS_SPANNED:
        return span.end - span.first;
    case STEPS_SPANNED:
        return (double)(buffer->upper - buffer->lower);
    default:
        return weight_before[span.end] - weight_before[span.first];
    }
}

static bool try_priorities(struct planning *planning, struct skyline *skyline, enum priority first,
                           enum priority end, struct mp_error *error)
{
    size_t count = planning->problem->count, sections = planning->sections.count;
    MP_AUTO_FREE double *priorities = mp_new_array(count, sizeof *priorities);
    MP_AUTO_FREE double *weight_before = mp_new_array(sections + 1, sizeof *weight_before);
    if (!priorities || !weight_before)
        return mp_fail_allocation(error);

    for (enum priority priority = first; priority < end && !planning_is_settled(planning);
         priority++) {
        for (size_t s = 0; (priority == PRESSURE || priority == SCARCITY) && s < sections; s++)
            weight_before[s + 1] = weight_before[s] + weight_of(planning, s, priority);
        for (size_t i = 0; i < count; i++)
            priorities[i] = priority_of(planning, i, priority, weight_before);
        if (!skyline_pass(skyline, priorities, planning->trial, error))
            return false;
        planning_offer(planning, "auto");
    }
    return true;
}

static bool run_passes(struct planning *planning, enum priority first, enum priority end,
                       struct mp_error *error)
{
    struct skyline *skyline = skyline_new(planning);
    bool planned =
        skyline ? try_priorities(planning, skyline, first, end, error) : mp_fail_allocation(error);
    skyline_free(skyline);
    return planned;
}

bool plan_skylines(struct planning *planning, struct mp_error *error)
{
    return run_passes(planning, AREA, PRIORITIES, error);
}

bool plan_first_skylines(struct planning *planning, struct mp_error *error)
{
    return run_passes(planning, AREA, EARLIEST_START, error);
}

bool plan_later_skylines(struct planning *planning, struct mp_error *error)
{
    return run_passes(planning, EARLIEST_START, PRIORITIES, error);
}

static bool is_within(const struct planning *planning, uint64_t share)
{
    return planning->peak - planning->proved <= planning->proved / share;
}

bool is_in_haste(const struct planning *planning)
{
    return planning->problem->count > HUGE_BUFFERS && planning->options->capacity == MP_NONE &&
           planning->deadline_ms == MP_NONE;
}

bool is_near_enough(const struct planning *planning)
{
    return is_in_haste(planning) && is_within(planning, NEAR_AFTER_TWO);
}

bool plan_skylines_hastily(struct planning *planning, struct mp_error *error)
{
    uint64_t goal = planning->proved + planning->proved / NEAR_AFTER_ONE;
    return run_passes(planning, AREA, PRESSURE, error) && plan_top_layer(planning, goal, error) &&
           (is_within(planning, NEAR_AFTER_ONE) ||
            run_passes(planning, PRESSURE, EARLIEST_START, error)) &&
           (is_near_enough(planning) || plan_later_skylines(planning, error));
}
