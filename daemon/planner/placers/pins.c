#include "daemon/planner/placers/pins.h"

#include "daemon/planner/placers/occupancy.h"
#include "proto/numbers.h"

#include <inttypes.h>

static bool check_alignment(const struct mp_problem *problem, struct mp_error *error)
{
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (buffer->pin != MP_NONE && buffer->pin % buffer->alignment != 0)
            return mp_fail_at(error, MP_INVALID, i,
                              "buffer %s: its pinned offset (%" PRIu64
                              ") must be a multiple of its alignment (%" PRIu64 ")",
                              mp_quote_buffer(problem, i).text, buffer->pin, buffer->alignment);
    }
    return true;
}

/* The first section in which both buffers are live, or MP_NO_INDEX. */
static size_t shared_section(const struct sections *sections, size_t one, size_t other)
{
    const struct piece *a = pieces_begin(sections, one), *b = pieces_begin(sections, other);
    while (a < pieces_end(sections, one) && b < pieces_end(sections, other)) {
        if (a->end <= b->first)
            a++;
        else if (b->end <= a->first)
            b++;
        else
            return larger(a->first, b->first);
    }
    return MP_NO_INDEX;
}

/* Looks through the pins before number `position` for one that reaches into it. */
static bool check_against_lower(const struct planning *planning, size_t position,
                                struct mp_error *error)
{
    const struct mp_problem *problem = planning->problem;
    size_t high = planning->pins[position];
    for (size_t k = 0; k < position; k++) {
        size_t low = planning->pins[k];
        if (problem->buffers[low].pin + problem->buffers[low].size <= problem->buffers[high].pin)
            continue;
        size_t section = shared_section(&planning->sections, low, high);
        if (section != MP_NO_INDEX)
            return mp_fail_at(error, MP_INVALID, larger(low, high),
                              "buffers %s and %s are pinned so that both hold byte %" PRIu64
                              " at step %" PRIu64 "; move one, or leave its offset free",
                              mp_quote_buffer(problem, low).text,
                              mp_quote_buffer(problem, high).text, problem->buffers[high].pin,
                              planning->sections.step[section]);
        if (!planning_may_go_on(planning, error))
            return false;
    }
    return true;
}

static bool check_collisions(const struct planning *planning, struct occupancy *occupancy,
                             struct mp_error *error)
{
    for (size_t k = 0; k < planning->pin_count; k++) {
        size_t buffer = planning->pins[k];
        uint64_t pin = planning->problem->buffers[buffer].pin, clear = pin;
        if (!occupancy_find(occupancy, buffer, &clear, error) ||
            (clear != pin && !check_against_lower(planning, k, error)) ||
            !occupancy_add(occupancy, buffer, pin, error))
            return false;
    }
    return true;
}

bool pins_check(const struct planning *planning, struct mp_error *error)
{
    if (!check_alignment(planning->problem, error))
        return false;
    if (planning->pin_count < 2)
        return true;
    struct occupancy *occupancy = occupancy_new(planning);
    bool clear =
        occupancy ? check_collisions(planning, occupancy, error) : mp_fail_allocation(error);
    occupancy_free(occupancy);
    return clear;
}
