/* Origins from the skyline passes, for lifetimes that stand in for a concurrent order. */
#pragma once

#include "daemon/planner/graph/bundles.h"
#include "daemon/planner/shared/planning.h"

/* The first two are long enough for every run, so they give valid plans. */
enum sketch_kind {
    SKETCH_BANDED,  /* a band of addresses for each track of ops: good if tracks seldom wait */
    SKETCH_WIDENED, /* live until all later steps are certain to follow: good if they often do */
    SKETCH_LISTED,  /* those of the sequence: only suggests an order for first-fit */
};

/* Gives each bundle an origin, in n log n. */
bool sketch_origins(const struct planning *planning, const struct timeline *timeline,
                    const struct bundles *bundles, enum sketch_kind kind, uint64_t *origins,
                    struct mp_error *error);
