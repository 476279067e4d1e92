/* A timeline's conflicts and permissions, as bans on the distances between bundles' origins. */
#pragma once

#include "daemon/planner/graph/bundles.h"
#include "daemon/planner/search/spacing.h"

struct bans {
    struct spacing_ban *all;
    size_t count, capacity;
    bool are_too_many; /* and so are not all there */
    bool are_exact;    /* they forbid no valid plan */
};

/*
 * `index_of` gives each bundle its item, or GRAPH_NONE to leave it out. Where permissions exclude
 * each other, those that the bases' `offsets` use are kept. False when out of memory. The caller
 * frees `all` in any case.
 */
bool bans_list(struct bans *bans, const struct timeline *timeline, const struct bundles *bundles,
               const uint32_t *index_of, const uint64_t *offsets);
