#include "daemon/planner/placers/first_fit.h"

#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/placers/sieve.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    SIEVE_WORK_PER_PIECE = 40,  /* of the placed buffers, to build one */
    SIEVE_LEAST_WORK = 1000000, /* for its calendar */
    SKIP_WORK = 30,
    MOST_PLACED_FINELY = 1 << 17,
    CLIMBS_PER_SKIP = 2,
    CLIMBS_PER_SAMPLE = 3,
    TOLERATED_PART = 8,            /* samples alone may lift the peak 1/this above the bound */
    SECOND_LOOK_WORK = 1000000000, /* beyond the budget, for all second looks */
};

struct pass {
    struct planning *planning;
    uint64_t budget;
    struct occupancy *occupancy;
    const struct sort_item *order; /* the buffers with pieces: the pinned ones, then the others */
    size_t count, placed;
    uint64_t placed_pieces, work, peak;

    size_t batch_first, batch_end;
    struct sieve *sieve; /* for this batch, or NULL */
    uint64_t batch_work; /* `work` when the batch began */
};

static size_t count_pieces(const struct sections *sections, size_t buffer)
{
    return (size_t)(pieces_end(sections, buffer) - pieces_begin(sections, buffer));
}

/* Gives every buffer its resting offset, and returns how many are left in the order. */
static size_t put_pins_first(struct planning *planning, struct sort_item *order)
{
    const struct mp_problem *problem = planning->problem;
    struct sort_item *given = memcpy(order + problem->count, order, problem->count * sizeof *order);
    size_t count = 0;
    for (size_t k = 0; k < planning->pin_count; k++)
        order[count++].index = planning->pins[k];
    for (size_t k = 0; k < problem->count; k++) {
        uint32_t i = given[k].index;
        planning->trial[i] = resting_offset(&problem->buffers[i]);
        if (problem->buffers[i].pin == MP_NONE && has_pieces(&planning->sections, i))
            order[count++].index = i;
    }
    return count;
}

static void begin_batch(struct pass *pass)
{
    size_t end = pass->placed, pieces = 0;
    for (; end < pass->count && end - pass->placed < SIEVE_MOST_BUFFERS; end++) {
        pieces += count_pieces(&pass->planning->sections, pass->order[end].index);
        if (pieces > SIEVE_MOST_PIECES)
            break;
    }
    pass->batch_first = pass->placed;
    pass->batch_end = end;
    pass->batch_work = pass->work;
    sieve_free(pass->sieve);
    pass->sieve = NULL;
}

/* Builds a sieve once doing without has cost a good part of its price. */
static bool consider_sieve(struct pass *pass, struct mp_error *error)
{
    if (pass->placed >= pass->batch_end)
        begin_batch(pass);
    uint64_t price = SIEVE_LEAST_WORK + SIEVE_WORK_PER_PIECE * pass->placed_pieces +
                     pass->planning->sections.count;
    if (pass->sieve || pass->work - pass->batch_work < price / 2)
        return true;
    begin_batch(pass);
    if (pass->batch_end == pass->placed)
        return true;
    pass->work += price;
    pass->sieve =
        sieve_new(pass->planning, pass->order, pass->placed, pass->batch_end - pass->placed);
    return pass->sieve || mp_fail_allocation(error);
}

static bool find_place(struct pass *pass, size_t buffer, bool samples, uint64_t *offset,
                       struct mp_error *error)
{
    uint64_t uncounted = 0, *work = samples ? &uncounted : &pass->work;
    *offset = 0;
    uint64_t alignment = pass->planning->problem->buffers[buffer].alignment;
    if (!occupancy_open(pass->occupancy, buffer))
        return mp_fail_allocation(error);
    for (size_t climbs = 1; occupancy_climb(pass->occupancy, offset, work); climbs++) {
        if (!planning_may_go_on(pass->planning, error))
            return false;
        if (!samples && pass->sieve && climbs % CLIMBS_PER_SKIP == 0) {
            size_t member = pass->placed - pass->batch_first;
            *offset = align_up(sieve_skip(pass->sieve, member, *offset), alignment);
            *work += SKIP_WORK;
        }
        /* The samples lie closest together near the top, where the most room is left. */
        if (samples && climbs % CLIMBS_PER_SAMPLE == 0) {
            uint64_t way = surplus(occupancy_top(pass->occupancy), *offset);
            *offset = align_up(*offset + way / 2, alignment);
        }
    }
    return true;
}

static bool has_spent_all(const struct pass *pass)
{
    return surplus(pass->work, pass->budget) >= SECOND_LOOK_WORK;
}

/* Samples miss holes that are few and scattered, so one that would cost much gets a second look. */
static bool choose_place(struct pass *pass, size_t buffer, uint64_t *offset, struct mp_error *error)
{
    if (pass->work >= pass->budget) {
        if (!find_place(pass, buffer, true, offset, error))
            return false;
        uint64_t bound = pass->planning->bound.bytes;
        uint64_t top = *offset + pass->planning->problem->buffers[buffer].size;
        if (top <= larger(pass->peak, bound + bound / TOLERATED_PART) || has_spent_all(pass))
            return true;
    }
    return consider_sieve(pass, error) && find_place(pass, buffer, false, offset, error);
}

static bool place_in_turn(struct pass *pass, struct mp_error *error)
{
    struct planning *planning = pass->planning;
    for (; pass->placed < pass->count && pass->peak < planning->peak; pass->placed++) {
        size_t i = pass->order[pass->placed].index;
        uint64_t *offset = &planning->trial[i];
        if (pass->placed >= planning->pin_count && !choose_place(pass, i, offset, error))
            return false;
        if (has_spent_all(pass) ||
            (pass->work >= pass->budget && pass->placed > MOST_PLACED_FINELY))
            occupancy_coarsen(pass->occupancy);
        if (!occupancy_add(pass->occupancy, i, *offset, error))
            return false;
        pass->placed_pieces += count_pieces(&planning->sections, i);
        pass->peak = larger(pass->peak, *offset + planning->problem->buffers[i].size);
    }
    return true;
}

bool first_fit_plan(struct planning *planning, struct sort_item *order, const char *name,
                    uint64_t budget, struct mp_error *error)
{
    struct pass pass = {
        .planning = planning,
        .budget = budget,
        .occupancy = occupancy_new(planning),
        .order = order,
        .count = put_pins_first(planning, order),
    };
    if (!pass.occupancy)
        return mp_fail_allocation(error);
    bool going = planning_may_go_on(planning, error) && place_in_turn(&pass, error);
    sieve_free(pass.sieve);
    occupancy_free(pass.occupancy);
    if (going && pass.placed == pass.count)
        planning_offer(planning, name);
    return going;
}
