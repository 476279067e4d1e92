/*
 * A lane is one line of attack, with a seed and state of its own. What it does depends on the work
 * that it is given and on what was known when the round began, and never on the other lanes'
 * timing.
 */
#pragma once

#include "daemon/planner/search/reweight.h"
#include "daemon/planner/search/search.h"
#include "daemon/planner/shared/random.h"

enum role {
    ROLE_AIM_AT_GOAL,  /* searches for the capacity, or without one for the bound */
    ROLE_AIM_AT_BOUND, /* also with a capacity: a tight target prunes more, and is often easier */
    ROLE_DESCEND,      /* searches for a peak somewhat below the best so far */
    ROLE_REWEIGHT,
};

struct lane {
    const struct planning *planning;
    enum role role;
    struct random random;
    struct search *search;
    struct reweight *reweight;
    uint64_t work;
    uint64_t grain;    /* divides the lowest possible peak */
    uint64_t target;   /* of the search under way, or MP_NONE */
    uint64_t patience; /* restarts after which a descent picks another target */
    uint64_t attempts;

    /* The best that it knows. `offsets` is valid only while `peak` is below the planning's. */
    uint64_t peak, proved;
    uint64_t *offsets;
};

/* Call lane_clear afterwards, even on failure. ROLE_REWEIGHT needs no blocks. */
bool lane_init(struct lane *lane, const struct planning *planning, const struct blocks *blocks,
               enum role role, uint64_t seed);
void lane_clear(struct lane *lane);

/* Takes in the planning's best peak and proof. */
void lane_catch_up(struct lane *lane);
/* Works for a fraction of a millisecond or one skyline pass, going little past `until`. */
void lane_step(struct lane *lane, uint64_t until);
