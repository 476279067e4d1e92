/* What the strategies share while they work on one problem, and the best plan so far. */
#pragma once

#include "daemon/planner/shared/bound.h"
#include "daemon/planner/shared/plan.h"

struct planning {
    const struct mp_problem *problem;
    const struct planner_options *options;
    struct sections sections;
    struct bound bound;
    uint32_t *pins; /* the pinned buffers that are not empty, by rising offset */
    size_t pin_count;

    uint64_t *trial; /* an offset per buffer, for a strategy to fill in and then offer */
    uint64_t *best;
    uint64_t peak;        /* of `best`; MP_NONE before the first offer */
    const char *winner;   /* who offered it */
    uint64_t proved;      /* no plan has a lower peak: the bound, raised by exhausted searches */
    uint64_t deadline_ms; /* or MP_NONE */
};

/* Call planning_clear afterwards, even on failure. */
bool planning_begin(struct planning *planning, const struct mp_problem *problem,
                    const struct planner_options *options, struct mp_error *error);
void planning_clear(struct planning *planning);

/* Keeps `trial` if its peak is the lowest yet. Afterwards `trial` holds anything. */
void planning_offer(struct planning *planning, const char *strategy);

/* Records that no plan has a peak below this. */
void planning_prove(struct planning *planning, uint64_t bytes);
uint64_t planning_peak_of(const struct planning *planning, const uint64_t *offsets);

/* Whether a peak and a proof leave nothing to do: they meet, or decide a given capacity. */
bool planning_would_settle(const struct planning *planning, uint64_t peak, uint64_t proved);

static inline bool planning_is_settled(const struct planning *planning)
{
    return planning_would_settle(planning, planning->peak, planning->proved);
}

/* Turns the best plan into the result, or says why there is none. After `finished` is false,
 * `error` has the cause. */
bool planning_conclude(struct planning *planning, bool finished, const char *strategy,
                       bool names_winner, struct plan *plan, struct mp_error *error);

/* A deadline halfway to the real one, for the first of two stages. */
uint64_t planning_halfway(const struct planning *planning);
/* For planning a derived problem in the time that is left. */
struct planner_options planning_nested_options(const struct planning *planning);

/* The time limit waits for the first plan. */
bool planning_is_out_of_time(const struct planning *planning);

/* Fails with MP_UNDECIDED once the work is to stop. Strategies pass that failure up. */
static inline bool planning_may_go_on(const struct planning *planning, struct mp_error *error)
{
    const atomic_bool *stop = planning->options->stop;
    if ((stop && atomic_load_explicit(stop, memory_order_relaxed)) ||
        (planning->deadline_ms != MP_NONE && planning_is_out_of_time(planning)))
        return mp_fail(error, MP_UNDECIDED, "planning was stopped before it found a plan");
    return true;
}

/* Where a buffer goes when no other is in its way. */
static inline uint64_t resting_offset(const struct mp_buffer *buffer)
{
    return buffer->pin == MP_NONE ? 0 : buffer->pin;
}
