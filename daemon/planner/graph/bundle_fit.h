/* First-fit for bundles by their true shapes, under any order of ops. */
#pragma once

#include "daemon/planner/graph/bundles.h"
#include "daemon/planner/graph/obstacles.h"
#include "daemon/planner/shared/planning.h"
#include "daemon/planner/shared/sort.h"

enum {
    FIT_BUDGET = 600000000 /* about a second */
};

struct bundle_fit {
    struct planning *planning; /* of the timeline's lifetimes; each pass is offered to it */
    const struct bundles *bundles;
    struct obstacles obstacles; /* for a concurrent order */
    struct sort_item *order;    /* for the caller to fill; with room to sort */
    uint64_t *origins, peak;    /* of the last pass */
    uint64_t *best_origins, best_peak;
    uint64_t work;
};

/* Call bundle_fit_clear afterwards, even on failure. */
bool bundle_fit_init(struct bundle_fit *fit, struct planning *planning,
                     const struct timeline *timeline, const struct bundles *bundles,
                     struct mp_error *error);
void bundle_fit_clear(struct bundle_fit *fit);

/* Takes a valid plan, however it was made. */
void bundle_fit_offer(struct bundle_fit *fit, const uint64_t *origins, const char *strategy);
/* Places the bundles in `order`. */
bool bundle_fit_pass(struct bundle_fit *fit, const char *strategy, struct mp_error *error);
/* One pass that takes the best plan's bundles from the top down. */
bool bundle_fit_turn_over(struct bundle_fit *fit, struct mp_error *error);
/* After at least one pass: reorders and tries again until settled, stuck, or out of work or time.
 */
bool bundle_fit_improve(struct bundle_fit *fit, struct mp_error *error);
bool bundle_fit_has_budget(const struct bundle_fit *fit, uint64_t budget);
