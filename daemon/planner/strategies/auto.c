#include "daemon/planner/strategies/auto.h"

#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/layers.h"
#include "daemon/planner/search/race.h"
#include "daemon/planner/strategies/core.h"
#include "daemon/planner/strategies/skylines.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    NEAR_BOUND = 4, /* at most 1/this above it */
    HOPELESS_RATIO = 2,
    LAYER_CROWD = 1000,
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

/* No skyline pass ends below the fullest section, with every buffer live in its gaps. */
static bool find_skyline_bound(const struct planning *planning, uint64_t *bytes,
                               struct mp_error *error)
{
    const struct sections *sections = &planning->sections;
    MP_AUTO_FREE uint64_t *changes = mp_new_array(sections->count + 1, sizeof *changes);
    if (!changes)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < planning->problem->count; i++) {
        const struct mp_buffer *buffer = &planning->problem->buffers[i];
        if (has_pieces(sections, i) && buffer->pin == MP_NONE) {
            changes[whole_span(sections, i).first] += buffer->size;
            changes[whole_span(sections, i).end] -= buffer->size;
        }
    }
    *bytes = 0;
    for (uint64_t s = 0, load = 0; s < sections->count; s++) {
        load += changes[s];
        *bytes = larger(*bytes, load);
    }
    return true;
}

/* Where gaps hold most of the room, the later skylines are not worth their time. */
static bool plan_skylines_if_apt(struct planning *planning, struct mp_error *error)
{
    if (!skyline_loses_room(planning))
        return plan_skylines_and_core(planning, error);
    uint64_t least = 0;
    if (!find_skyline_bound(planning, &least, error))
        return false;
    bool is_hopeless = !is_small(planning->problem) && least / HOPELESS_RATIO > planning->proved;
    return is_hopeless ? plan_first_skylines(planning, error) : plan_skylines(planning, error);
}

static bool plan_quickly(struct planning *planning, struct mp_error *error)
{
    bool is_fair = false;
    return plan_layers(planning, LAYER_CROWD, &is_fair, error) &&
           (is_fair || plan_first_fit_within(planning, COMPACT, quick_budget(planning), error));
}

/* The time limit waits for a plan that is near the bound, or else for a quick form of "compact". */
static bool plan_first(struct planning *planning, struct mp_error *error)
{
    bool finished = plan_skylines_if_apt(planning, error);
    uint64_t deadline_ms = planning->deadline_ms;
    if (!finished && error->code != MP_UNDECIDED)
        return false;
    if (deadline_ms == MP_NONE || planning_is_settled(planning) ||
        planning->peak - planning->proved <= planning->proved / NEAR_BOUND)
        return finished;
    planning->deadline_ms = MP_NONE;
    bool fitted = plan_quickly(planning, error);
    planning->deadline_ms = deadline_ms;
    return fitted && finished;
}

static bool plan_compact(struct planning *planning, struct mp_error *error)
{
    uint64_t budget =
        ((uint64_t)COMPACT_WORK >> planning->options->thrift) + quick_budget(planning);
    return is_near_enough(planning) || plan_first_fit_within(planning, COMPACT, budget, error);
}

static bool plan_race_if_apt(struct planning *planning, struct mp_error *error)
{
    uint64_t least = 0;
    return (race_can_search(planning) || find_skyline_bound(planning, &least, error)) &&
           (least >= planning->peak || plan_by_race(planning, error));
}

static bool plan_best_if_small(struct planning *planning, struct mp_error *error)
{
    return !is_small(planning->problem) || plan_best(planning, error);
}

bool plan_auto(struct planning *planning, struct mp_error *error)
{
    /* First-fit is mostly a safeguard: the race settles sooner, but spends any time limit. */
    static stage *const timed[] = {plan_first, plan_compact, plan_best_if_small, plan_race_if_apt};
    static stage *const roomy[] = {plan_first, plan_compact, plan_race_if_apt, plan_best_if_small};
    static stage *const plain[] = {plan_first, plan_by_race, plan_compact, plan_best_if_small};
    stage *const *stages = timed;
    if (planning->deadline_ms == MP_NONE)
        stages = skyline_loses_room(planning) ? roomy : plain;
    for (size_t k = 0; k < MP_COUNT_OF(plain) && !planning_is_settled(planning); k++)
        if (!stages[k](planning, error))
            return false;
    return true;
}
