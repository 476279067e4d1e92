#include "daemon/planner/strategies/core.h"

#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/search/reweight.h"
#include "daemon/planner/shared/sort.h"
#include "daemon/planner/strategies/skylines.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    FEWEST_BUFFERS = 500, /* fewer are as quick to plan whole */
    LEAST_SHRINKAGE = 3,  /* a core is at most 1/this of the buffers */
    ROOM_PER_BYTE = 8,    /* a buffer with less room than this to spare is a member */
    REWEIGHTINGS = 30,
    ATTEMPTS = 6,
    EARLY_SHARE = 16, /* most misfits are among the largest 1/this of the others */
    FIT_WORK_PER_BUFFER = 2000,
};

struct core {
    struct planning *whole;
    bool *has; /* per buffer of the whole */
    size_t count;
    uint64_t ceiling; /* for the others: the target, or the members' peak if that is higher */
};

static uint64_t target_of(const struct planning *planning)
{
    uint64_t capacity = planning->options->capacity;
    return capacity == MP_NONE ? planning->proved : capacity;
}

/* Completes a tree of maxima, of which entry `leaves + s` is the value of section s. */
static void sum_up_maxima(uint64_t *tree, size_t leaves)
{
    for (size_t node = leaves; node-- > 1;)
        tree[node] = larger(tree[2 * node], tree[2 * node + 1]);
}

static uint64_t maximum_over(const uint64_t *tree, size_t leaves, struct piece span)
{
    uint64_t most = 0;
    for (size_t left = leaves + span.first, right = leaves + span.end; left < right;
         left = (left + 1) / 2, right /= 2)
        most = larger(most, larger(tree[left], tree[right - 1]));
    return most;
}

static uint64_t mean_span(const struct sections *sections)
{
    uint64_t sum = 0;
    for (size_t k = 0; k < sections->piece_count; k++)
        sum += sections->pieces[k].end - sections->pieces[k].first;
    return sum / larger(sections->piece_count, 1);
}

static bool choose_members(struct core *core, struct mp_error *error)
{
    const struct mp_problem *problem = core->whole->problem;
    const struct sections *sections = &core->whole->sections;
    MP_AUTO_FREE uint64_t *loads = mp_new_array(2 * sections->count, sizeof *loads);
    if (!loads)
        return mp_fail_allocation(error);
    memcpy(loads + sections->count, sections->load, sections->count * sizeof *loads);
    sum_up_maxima(loads, sections->count);

    uint64_t target = target_of(core->whole), longest = mean_span(sections);
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (has_pieces(sections, i)) {
            struct piece span = whole_span(sections, i);
            core->has[i] = span.end - span.first > longest ||
                           buffer->size > (target - maximum_over(loads, sections->count, span)) /
                                              ROOM_PER_BYTE;
        }
        core->count += core->has[i];
    }
    return true;
}

static bool solve(struct planning *part, uint64_t proved, struct mp_error *error)
{
    /* There is no use in going lower than the whole can. */
    planning_prove(part, proved);
    if (!plan_skylines(part, error))
        return false;
    if (planning_is_settled(part))
        return true;
    struct reweight *reweight = reweight_new(part, 0);
    bool going = reweight || mp_fail_allocation(error);
    for (int pass = 0; going && pass < REWEIGHTINGS && !planning_is_settled(part); pass++) {
        const uint64_t *offsets = reweight_pass(reweight, target_of(part));
        if (offsets) {
            memcpy(part->trial, offsets, part->problem->count * sizeof *offsets);
            planning_offer(part, "auto");
        }
        going = planning_may_go_on(part, error);
    }
    reweight_free(reweight);
    return going;
}

/* Gives the members their offsets in the whole's `trial`. */
static bool place_members(struct core *core, struct mp_error *error)
{
    struct planning *whole = core->whole;
    MP_AUTO_FREE struct mp_buffer *buffers = mp_new_array(core->count, sizeof *buffers);
    if (!buffers)
        return mp_fail_allocation(error);
    struct mp_problem problem = {
        .buffers = buffers, .gaps = whole->problem->gaps, .gap_count = whole->problem->gap_count};
    for (size_t i = 0; i < whole->problem->count; i++)
        if (core->has[i])
            buffers[problem.count++] = whole->problem->buffers[i];

    struct planner_options options = planning_nested_options(whole);
    options.watcher = NULL;
    struct planning part;
    bool placed =
        planning_begin(&part, &problem, &options, error) && solve(&part, whole->proved, error);
    if (placed) {
        core->ceiling = larger(target_of(whole), part.peak);
        for (size_t i = 0, k = 0; i < whole->problem->count; i++)
            whole->trial[i] = core->has[i] ? part.best[k++] : 0;
    }
    planning_clear(&part);
    return placed;
}

/* Lists the others, largest first, and makes the members occupy their bytes. */
static bool prepare_fit(const struct core *core, struct occupancy *occupancy,
                        struct sort_item *items, struct mp_error *error)
{
    const struct planning *whole = core->whole;
    size_t count = 0;
    for (uint32_t i = 0; i < whole->problem->count; i++) {
        if (!core->has[i])
            items[count++] = (struct sort_item){~whole->problem->buffers[i].size, i};
        else if (!planning_may_go_on(whole, error) ||
                 !occupancy_add(occupancy, i, whole->trial[i], error))
            return false;
    }
    sort_items(items, count);
    return true;
}

/*
 * First-fit of the others. One that ends above the ceiling becomes a member. Those show up early,
 * among the largest, and unless this is the last attempt the rest is then not worth placing.
 */
static bool fit_others(struct core *core, struct occupancy *occupancy,
                       const struct sort_item *items, bool is_last, struct mp_error *error)
{
    struct planning *whole = core->whole;
    size_t members = core->count, others = whole->problem->count - members;
    uint64_t work = 0;
    for (size_t k = 0; k < others; k++) {
        if (!is_last && core->count > members && k > others / EARLY_SHARE)
            return true;
        size_t i = items[k].index;
        if (!occupancy_open(occupancy, i))
            return mp_fail_allocation(error);
        while (occupancy_climb(occupancy, &whole->trial[i], &work))
            if (work > FIT_WORK_PER_BUFFER * whole->problem->count)
                return true; /* too crowded for this to be a short cut */
        if (!planning_may_go_on(whole, error) ||
            !occupancy_add(occupancy, i, whole->trial[i], error))
            return false;
        if (whole->trial[i] + whole->problem->buffers[i].size > core->ceiling) {
            core->has[i] = true;
            core->count++;
        }
    }
    planning_offer(whole, "auto");
    return true;
}

static bool place_others(struct core *core, bool is_last, struct mp_error *error)
{
    MP_AUTO_FREE struct sort_item *items =
        mp_new_array(2 * core->whole->problem->count, sizeof *items);
    struct occupancy *occupancy = items ? occupancy_new(core->whole) : NULL;
    if (!occupancy)
        return mp_fail_allocation(error);
    bool going = prepare_fit(core, occupancy, items, error) &&
                 fit_others(core, occupancy, items, is_last, error);
    occupancy_free(occupancy);
    return going;
}

static bool plan_by_core(struct planning *planning, struct mp_error *error)
{
    size_t count = planning->problem->count;
    if (count < FEWEST_BUFFERS || planning_is_settled(planning))
        return true;
    MP_AUTO_FREE bool *has = mp_new_array(count, sizeof *has);
    if (!has)
        return mp_fail_allocation(error);
    struct core core = {planning, has};
    if (!choose_members(&core, error))
        return false;
    if (core.count > count / LEAST_SHRINKAGE)
        return true;
    for (int attempt = 1;; attempt++) {
        size_t members = core.count;
        if (!place_members(&core, error))
            return false;
        if (core.ceiling >= planning->peak)
            return true;
        /* More members would not make a core easier that is too hard already. */
        bool is_last = attempt == ATTEMPTS || core.ceiling > target_of(planning);
        if (!place_others(&core, is_last, error))
            return false;
        if (is_last || core.count == members)
            return true;
    }
}

bool plan_skylines_and_core(struct planning *planning, struct mp_error *error)
{
    if (is_in_haste(planning))
        return plan_skylines_hastily(planning, error);
    return plan_first_skylines(planning, error) && plan_by_core(planning, error) &&
           (planning_is_settled(planning) || plan_later_skylines(planning, error));
}
