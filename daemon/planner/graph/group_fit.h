/* First-fit for groups by their true shapes, under any order of ops. */
#pragma once

#include "daemon/planner/graph/groups.h"
#include "daemon/planner/graph/obstacles.h"
#include "daemon/planner/planning.h"
#include "daemon/planner/sort.h"

struct group_fit {
    struct planning *planning; /* of the timeline's lifetimes; each pass is offered to it */
    const struct groups *groups;
    struct obstacles obstacles; /* for a concurrent order */
    struct sort_item *order;    /* for the caller to fill; with room to sort */
    uint64_t *origins, peak;    /* of the last pass */
    uint64_t *best_origins, best_peak;
    uint64_t work;
};

/* Call group_fit_clear afterwards, even on failure. */
bool group_fit_init(struct group_fit *fit, struct planning *planning,
                    const struct timeline *timeline, const struct groups *groups,
                    struct mp_error *error);
void group_fit_clear(struct group_fit *fit);

/* Places the groups in `order`. */
bool group_fit_pass(struct group_fit *fit, const char *strategy, struct mp_error *error);
/* After at least one pass: reorders and tries again until settled, stuck, or out of work or time.
 */
bool group_fit_improve(struct group_fit *fit, struct mp_error *error);
bool group_fit_has_budget(const struct group_fit *fit);
