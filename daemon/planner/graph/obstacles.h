/* As `occupancy`, for a graph within the limits of the concurrent orders: the placed bases, for
 * finding the lowest place that is free. */
#pragma once

#include "daemon/planner/graph/timeline.h"

struct obstacles {
    const struct timeline *timeline;
    struct obstacle *placed; /* by rising offset */
    size_t count;
    uint64_t *scratch;
    uint64_t work; /* placed bases looked at, ever */
};

/* Call obstacles_clear afterwards, even on failure. */
bool obstacles_init(struct obstacles *obstacles, const struct timeline *timeline);
void obstacles_clear(struct obstacles *obstacles);

void obstacles_add(struct obstacles *obstacles, uint32_t base, uint64_t offset);
/* The first of offset, offset + stride and so on at which the base is clear. */
uint64_t obstacles_find(struct obstacles *obstacles, uint32_t base, uint64_t offset,
                        uint64_t stride);
