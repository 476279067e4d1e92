/* Bases that move as one: a chain, a run of in-place ops, or a base on its own. */
#pragma once

#include "daemon/planner/graph/timeline.h"

/* Which permissions to use. Tying unequal buffers together saves less, and may cost more. */
enum handovers {
    HANDOVERS_ALL,
    HANDOVERS_EQUAL,
    HANDOVERS_NONE,
};

struct bundle {
    uint64_t size;      /* from its origin to the end of the highest member */
    uint64_t alignment; /* of the origin, so that every member and view is aligned */
    struct mp_span lifetime;
};

struct bundles {
    size_t count;
    struct bundle *all;
    struct mp_lists members; /* per bundle */
    uint64_t *shift;         /* per base: its offset from its bundle's origin */
    bool has_unequal_handovers;
    bool are_rectangles; /* each bundle fills its size for all of its lifetime */
};

/* Fails on chains or alignments that cannot be kept. Call bundles_clear afterwards in any case. */
bool bundles_build(struct bundles *bundles, const struct timeline *timeline,
                   enum handovers handovers, struct mp_error *error);
void bundles_clear(struct bundles *bundles);

/* From an origin per bundle to an offset for each of their members. */
void bundles_expand(const struct bundles *bundles, const uint64_t *origins, uint64_t *offsets);
uint64_t bundles_peak(const struct bundles *bundles, const uint64_t *origins);

/* A buffer per bundle, as large and as long-lived as all of its members together. */
bool bundles_as_problem(const struct timeline *timeline, const struct bundles *bundles,
                        struct mp_problem *problem, struct mp_error *error);
