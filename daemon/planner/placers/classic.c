#include "daemon/planner/placers/classic.h"

#include "daemon/planner/placers/first_fit.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum sort_key {
    NO_KEY,
    LOWER_UP,
    UPPER_UP,
    UPPER_DOWN,
    SIZE_UP,
    SIZE_DOWN,
    LENGTH_UP,
    LENGTH_DOWN,
};

enum {
    MOST_KEYS = 3,
};

static const struct {
    const char *name;
    enum sort_key keys[MOST_KEYS];
} orders[CLASSIC_ORDERS] = {
    [CHRONOLOGICAL] = {"chronological", {LOWER_UP}},
    [COMPACT] = {"compact", {SIZE_DOWN, LOWER_UP, UPPER_DOWN}},
    [CHRONOLOGICAL_LARGEST_FIRST] = {"chronological-largest-first",
                                     {LOWER_UP, SIZE_DOWN, UPPER_DOWN}},
    [EARLIEST_END_FIRST] = {"earliest-end-first", {UPPER_UP, SIZE_UP, LOWER_UP}},
    [LATEST_END_FIRST] = {"latest-end-first", {UPPER_DOWN, SIZE_DOWN, LOWER_UP}},
    [LONGEST_LIFETIME_FIRST] = {"longest-lifetime-first", {LENGTH_DOWN, SIZE_DOWN, LOWER_UP}},
    [SHORTEST_LIFETIME_FIRST] = {"shortest-lifetime-first", {LENGTH_UP, SIZE_DOWN, LOWER_UP}},
};

const char *classic_name(enum classic_order order)
{
    return orders[order].name;
}

static uint64_t key_of(const struct mp_buffer *buffer, enum sort_key key)
{
    switch (key) {
    case LOWER_UP:
        return buffer->lower;
    case UPPER_UP:
        return buffer->upper;
    case UPPER_DOWN:
        return ~buffer->upper;
    case SIZE_UP:
        return buffer->size;
    case SIZE_DOWN:
        return ~buffer->size;
    case LENGTH_UP:
        return buffer->upper - buffer->lower;
    case LENGTH_DOWN:
        return ~(buffer->upper - buffer->lower);
    default:
        return 0;
    }
}

/* The sort is stable: the last key goes first, and input order breaks the last tie. */
void classic_sort(const struct mp_problem *problem, enum classic_order order,
                  struct sort_item *items)
{
    for (uint32_t i = 0; i < problem->count; i++)
        items[i].index = i;
    for (size_t k = MOST_KEYS; k-- > 0;) {
        for (size_t i = 0; i < problem->count; i++)
            items[i].key = key_of(&problem->buffers[items[i].index], orders[order].keys[k]);
        sort_items(items, problem->count);
    }
}

bool plan_first_fit_within(struct planning *planning, enum classic_order order, uint64_t budget,
                           struct mp_error *error)
{
    if (!planning_may_go_on(planning, error))
        return false;
    MP_AUTO_FREE struct sort_item *items =
        mp_new_array(2 * planning->problem->count, sizeof *items);
    if (!items)
        return mp_fail_allocation(error);
    classic_sort(planning->problem, order, items);
    return first_fit_plan(planning, items, orders[order].name, budget, error);
}

bool plan_first_fit(struct planning *planning, enum classic_order order, struct mp_error *error)
{
    return plan_first_fit_within(planning, order, MP_NONE, error);
}

bool plan_best(struct planning *planning, struct mp_error *error)
{
    for (int order = 0; order < CLASSIC_ORDERS && planning->peak > planning->bound.bytes; order++)
        if (!plan_first_fit(planning, (enum classic_order)order, error))
            return false;
    return true;
}

bool plan_basic(struct planning *planning, struct mp_error *error)
{
    if (!planning_may_go_on(planning, error))
        return false;
    const struct mp_buffer *buffers = planning->problem->buffers;
    uint64_t top = 0;
    for (size_t k = 0; k < planning->pin_count; k++)
        top = larger(top, buffers[planning->pins[k]].pin + buffers[planning->pins[k]].size);
    for (size_t i = 0; i < planning->problem->count; i++) {
        planning->trial[i] = resting_offset(&buffers[i]);
        if (buffers[i].pin == MP_NONE && buffers[i].size > 0) {
            planning->trial[i] = align_up(top, buffers[i].alignment);
            top = planning->trial[i] + buffers[i].size;
        }
    }
    planning_offer(planning, "basic");
    return true;
}
