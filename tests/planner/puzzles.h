/* Seeded problems that need a search. The seed's low bits choose the features, as in reference.h.
 */
#pragma once

#include "daemon/planner/shared/planning.h"
#include "tests/planner/reference.h"

enum {
    AN_HOUR_MS = 3600 * 1000
};

/* Up to `most` buffers in a few steps, with twins, common divisors, and numbers near the limit. */
struct mp_problem crowded_problem(uint64_t seed, size_t most);

/* Cut out of a full arena of `height` bytes and `steps` steps, so its optimum is `height`. */
struct mp_problem jigsaw_problem(uint64_t seed, uint64_t height, uint64_t steps);

/* Begins a planning whose best plan reuses no byte, which leaves all the work to the search. */
void begin_poorly(struct planning *planning, const struct mp_problem *problem,
                  const struct planner_options *options);
