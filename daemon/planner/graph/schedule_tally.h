/* Counts the bytes that are live as ops run one at a time, forwards or backwards. */
#pragma once

#include "daemon/planner/graph/graph.h"

/* The start counts as a user that has finished, and the end as one that never does. */
struct usage {
    uint64_t size; /* 0 for a view or an external tensor */
    uint32_t finished, unfinished;
    bool counted; /* scratch for tally_saving */
};

struct tally {
    const struct graph *graph;
    struct usage *usages; /* per buffer */
    uint64_t live;        /* between ops */
    uint64_t ends;        /* what the start or the end needs, whichever is more */
    uint64_t work;        /* grows with the time spent */
};

/* Goes back to before the first op. */
void tally_reset(struct tally *tally);

/* Returns the bytes that are live while the op runs. No plan does with fewer. */
uint64_t tally_run(struct tally *tally, uint32_t op);
void tally_undo(struct tally *tally, uint32_t op);

/* The most that the op's outputs could take over from its inputs, if it ran next. */
uint64_t tally_saving(struct tally *tally, uint32_t op);

/* Runs a whole sequence from the start, and returns its live peak. */
uint64_t tally_peak(struct tally *tally, const uint32_t *sequence);
