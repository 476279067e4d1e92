/* Repeats the skyline pass, each time favouring the buffers in sections that came out too high. */
#pragma once

#include "daemon/planner/shared/planning.h"

enum {
    REWEIGHT_WORK_PER_BUFFER = 400 /* of one pass, in the search's units */
};

struct reweight;

/* NULL when out of memory. */
struct reweight *reweight_new(const struct planning *planning, uint64_t seed);
void reweight_free(struct reweight *self);

/* One pass. Returns an offset per buffer, valid until the next pass, or NULL when stopped. */
const uint64_t *reweight_pass(struct reweight *self, uint64_t target);
