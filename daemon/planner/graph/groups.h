/* Bases that move as one: a chain, a run of in-place ops, or a base on its own. */
#pragma once

#include "daemon/planner/graph/timeline.h"

/* Which permissions to use. Tying unequal buffers together saves less, and may cost more. */
enum handovers {
    HANDOVERS_ALL,
    HANDOVERS_EQUAL,
    HANDOVERS_NONE,
};

struct group {
    uint64_t size;      /* from its origin to the end of the highest member */
    uint64_t alignment; /* of the origin, so that every member and view is aligned */
    struct mp_span lifetime;
};

struct groups {
    size_t count;
    struct group *all;
    struct mp_lists members; /* per group */
    uint64_t *shift;         /* per base: its offset from its group's origin */
    bool has_unequal_handovers;
    bool are_rectangles; /* each group fills its size for all of its lifetime */
};

/* Fails on chains or alignments that cannot be kept. Call groups_clear afterwards in any case. */
bool groups_build(struct groups *groups, const struct timeline *timeline, enum handovers handovers,
                  struct mp_error *error);
void groups_clear(struct groups *groups);

/* From an origin per group to an offset for each of their members. */
void groups_expand(const struct groups *groups, const uint64_t *origins, uint64_t *offsets);
