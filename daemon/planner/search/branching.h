/* Which block the search tries next. Nothing here affects soundness, only how soon it succeeds. */
#pragma once

#include "daemon/planner/search/partial.h"
#include "daemon/planner/shared/random.h"

struct branching {
    struct random random;
    double *weight;        /* per section: grows with the dead ends there */
    double *weight_before; /* scratch: sums of the weights */
    float *priority;       /* per block */
    int32_t *candidates;   /* scratch, per section */
    uint32_t focus;        /* the section of the last choice */
    uint32_t reach;        /* how far from there the next may be */
};

struct choice {
    enum {
        CHOICE_TRY,     /* place the block, and on failure exclude it */
        CHOICE_FORCED,  /* place it: if that fails, so does everything else */
        CHOICE_DEDUCED, /* the partial plan has changed: choose again */
        CHOICE_DEAD_END,
    } kind;
    uint32_t block;
};

/* Call branching_clear afterwards, even on failure. */
bool branching_init(struct branching *branching, const struct blocks *blocks, uint64_t seed);
void branching_clear(struct branching *branching);

/* For a restart: fades the weights, and draws new priorities for the blocks in `part`. */
void branching_reshuffle(struct branching *branching, struct partial *partial, struct piece part);
/* `part` has unplaced blocks, and none that reaches out of it. */
struct choice branching_choose(struct branching *branching, struct partial *partial,
                               struct piece part);

static inline void branching_blame(struct branching *branching, uint32_t section)
{
    branching->weight[section] += 1;
}
