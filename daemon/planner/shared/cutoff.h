/* When a stage that can end early with a valid answer has to do so. */
#pragma once

#include "daemon/planner/shared/plan.h"

#include <time.h>

struct cutoff {
    const atomic_bool *stop; /* or NULL */
    uint64_t deadline_ms;    /* or MP_NONE */
};

#define CUTOFF_NEVER ((struct cutoff){NULL, MP_NONE})

/* The coarse clock is cheap enough to read for every buffer. */
static inline uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* The options' time limit, counted from now. */
static inline struct cutoff cutoff_for(const struct planner_options *options)
{
    uint64_t limit = options->time_limit_ms;
    return (struct cutoff){options->stop, limit == MP_NONE ? MP_NONE : now_ms() + limit};
}

/* MP_NONE without a deadline. */
static inline uint64_t cutoff_ms_left(struct cutoff cutoff)
{
    if (cutoff.deadline_ms == MP_NONE)
        return MP_NONE;
    uint64_t now = now_ms();
    return cutoff.deadline_ms > now ? cutoff.deadline_ms - now : 0;
}

/* For the first of two stages. */
static inline struct cutoff cutoff_halfway(struct cutoff cutoff)
{
    if (cutoff.deadline_ms != MP_NONE)
        cutoff.deadline_ms -= cutoff_ms_left(cutoff) / 2;
    return cutoff;
}

static inline bool cutoff_is_reached(struct cutoff cutoff)
{
    return (cutoff.stop && atomic_load_explicit(cutoff.stop, memory_order_relaxed)) ||
           cutoff_ms_left(cutoff) == 0;
}
