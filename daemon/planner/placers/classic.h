/* The strategies that other planners have too. Each offers its plans to `planning`. */
#pragma once

#include "daemon/planner/shared/planning.h"
#include "daemon/planner/shared/sort.h"

/* The first-fit orders. Among equal peaks, "best" takes the earliest. */
enum classic_order {
    CHRONOLOGICAL,
    COMPACT,
    CHRONOLOGICAL_LARGEST_FIRST,
    EARLIEST_END_FIRST,
    LATEST_END_FIRST,
    LONGEST_LIFETIME_FIRST,
    SHORTEST_LIFETIME_FIRST,
    CLASSIC_ORDERS,
};

const char *classic_name(enum classic_order order);
/* `items` has room for twice the buffers. */
void classic_sort(const struct mp_problem *problem, enum classic_order order,
                  struct sort_item *items);

bool plan_first_fit(struct planning *planning, enum classic_order order, struct mp_error *error);
/* With a budget of work, as first_fit.h describes. */
bool plan_first_fit_within(struct planning *planning, enum classic_order order, uint64_t budget,
                           struct mp_error *error);
bool plan_best(struct planning *planning, struct mp_error *error);
bool plan_basic(struct planning *planning, struct mp_error *error);
