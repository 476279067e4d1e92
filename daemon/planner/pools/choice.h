/* What the chooser of pools is told. It does not know what it packs. */
#pragma once

#include "daemon/planner/shared/plan.h"

/* What goes into a pool as a whole: a buffer, or tensors that are tied together. */
struct pool_item {
    uint64_t traffic; /* all of them add up to at most MP_MAX_NUMBER */
    uint8_t required; /* or MP_NO_POOL */
};

struct pool_packer {
    /*
     * As planner_plan, for these parts alone, which make up whole items and rise by index. The
     * plan, and those lent to the watcher, have one offset for each of them. Without any one item,
     * such a plan must still be sound.
     */
    bool (*pack)(struct pool_packer *self, const uint32_t *parts, size_t count,
                 const struct planner_options *options, struct plan *plan, struct mp_error *error);
};

struct step_name {
    char text[192];
};

/* For messages, where the parts' steps are not those that the user knows. */
struct step_namer {
    struct step_name (*name)(const struct step_namer *self, uint64_t step);
};

struct pool_choice {
    const struct mp_pools *pools;
    /*
     * What gets an offset, with ids for messages. Two parts that are live at one step here must be
     * unable to share a byte; the packer may know of more conflicts. A size is all that the part
     * takes above its offset. A pinned part's item has a required pool.
     */
    const struct mp_problem *parts;
    /* Per part. NULL if each is an item of its own and the packer knows no more than `parts` says:
     * the chooser may then put one into a hole by itself. */
    const uint32_t *item_of;
    const struct pool_item *items;
    size_t item_count;
    struct pool_packer *packer;
    const struct step_namer *namer; /* or NULL */
};
