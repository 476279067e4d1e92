/* A lower bound on the peak, and what to tell someone whose capacity is below it. */
#pragma once

#include "daemon/planner/shared/clique.h"

struct bound {
    uint64_t bytes;
    size_t section;       /* the section that needs them, or MP_NO_INDEX */
    size_t buffer;        /* otherwise, the buffer that needs them on its own */
    struct clique clique; /* with neither, the buffers that need them between them */
};

bool bound_find(struct bound *bound, const struct mp_problem *problem,
                const struct sections *sections, struct mp_error *error);

/* Fails with MP_NO_FIT, and names the cause, if the bound exceeds the capacity. */
bool bound_check_capacity(const struct bound *bound, const struct mp_problem *problem,
                          const struct sections *sections, uint64_t capacity,
                          struct mp_error *error);
