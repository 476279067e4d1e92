/* Places items of which some pairs must not lie at certain distances from each other. */
#pragma once

#include "daemon/planner/search/spacing_terms.h"

enum {
    SPACING_BUDGET = 120000000, /* about a second */
    SPACING_MOST_BANS = 1 << 20 /* each takes about 150 bytes during the search */
};

/*
 * Lowers the plan until it meets the bound, the capacity is decided, or the budget or the time runs
 * out. Given enough work it is exact. False when out of memory.
 */
bool spacing_lower(struct spacing *spacing);
