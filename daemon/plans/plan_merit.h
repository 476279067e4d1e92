/* Which of two plans for one request is the better. */
#pragma once

#include "daemon/planner/shared/plan.h"

/* The first cost that differs decides, and the lower wins. */
struct plan_merit {
    uint64_t costs[MP_MAX_POOLS];
};

/* The traffic outside the first pool, the first two and so on, and then the last pool's peak. */
static inline struct plan_merit plan_merit_of(const struct plan *plan, size_t pool_count)
{
    if (pool_count == 0)
        return (struct plan_merit){{plan->peak}};
    struct plan_merit merit = {{0}};
    merit.costs[pool_count - 1] = plan->pool_peaks[pool_count - 1];
    uint64_t outside = 0;
    for (size_t pool = pool_count - 1; pool > 0; pool--) {
        outside += plan->pool_traffic[pool];
        merit.costs[pool - 1] = outside;
    }
    return merit;
}

static inline bool plan_merit_is_better(const struct plan_merit *a, const struct plan_merit *b)
{
    for (size_t k = 0; k < MP_MAX_POOLS; k++)
        if (a->costs[k] != b->costs[k])
            return a->costs[k] < b->costs[k];
    return false;
}
