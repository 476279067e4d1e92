/* The ways in which schedule_best finds and judges sequences. False means out of memory. */
#pragma once

#include "daemon/planner/graph/schedule_tally.h"
#include "daemon/planner/shared/cutoff.h"

struct scheduler {
    const struct graph *graph;
    struct cutoff cutoff;
    struct tally tally;
    struct mp_lists before, behind; /* per op: the ops to keep ahead of it, and the inverse */
};

static inline bool scheduler_stopped(const struct scheduler *scheduler)
{
    return cutoff_is_reached(scheduler->cutoff);
}

enum schedule_rule {
    SCHEDULE_FREEING_FIRST, /* as listed, but an op that adds no live bytes runs as soon as it can
                             */
    SCHEDULE_LEAST_GROWTH,
    SCHEDULE_NEWEST_FIRST, /* depth first from the sources */
    SCHEDULE_ON_DEMAND,    /* depth first from the sinks */
    SCHEDULE_ON_DEMAND_REVERSED,
    SCHEDULE_RULES
};

bool schedule_by_rule(struct scheduler *scheduler, enum schedule_rule rule, uint32_t *sequence);

/*
 * The least live peak of the sequences that respect `before`, and one that has it (`sequence` may
 * be NULL). The peak is MP_NONE if the graph is too large for that.
 */
bool schedule_exactly(struct scheduler *scheduler, const struct mp_lists *before,
                      uint32_t *sequence, uint64_t *peak);

/* A bound for every sequence. It looks hardest at the ops where this one is highest. */
bool schedule_bound(struct scheduler *scheduler, const uint32_t *sequence, uint64_t *bound);

/* Improves a sequence within a small budget of counted work, or until it meets the bound. */
bool schedule_polish(struct scheduler *scheduler, uint64_t bound, uint32_t *sequence);
