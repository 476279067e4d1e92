#include "daemon/planner/placers/window_fit.h"

#include "daemon/planner/placers/occupancy.h"
#include "proto/numbers.h"

enum {
    OPENING_WORK = 20,
    FREE_LAPS = 4,
};

struct pass {
    struct planning *planning;
    const struct parts *parts;
    struct occupancy *occupancy;
    uint64_t peak, work;
    uint64_t allowed; /* the work up to which the current buffer looks at every hole */
};

/* Raises the buffer's offset until this part is clear. */
static bool clear_part(struct pass *pass, size_t part, uint64_t *offset, struct mp_error *error)
{
    const struct parts *parts = pass->parts;
    if (!has_pieces(&pass->planning->sections, part))
        return true;
    if (!occupancy_open(pass->occupancy, part))
        return mp_fail_allocation(error);
    pass->work += OPENING_WORK;
    uint64_t alignment = parts->all.buffers[parts->owners[part]].alignment;
    uint64_t shift = parts->shifts[part], start = *offset + shift;
    while (occupancy_climb(pass->occupancy, &start, &pass->work)) {
        if (!planning_may_go_on(pass->planning, error))
            return false;
        if (pass->work > pass->allowed)
            start += surplus(occupancy_top(pass->occupancy), start) / 2;
        *offset = align_up(start - shift, alignment);
        start = *offset + shift;
    }
    return true;
}

/* Goes round the parts until none of them moves the buffer. */
static bool find_place(struct pass *pass, size_t buffer, uint64_t *offset, struct mp_error *error)
{
    const struct parts *parts = pass->parts;
    size_t count = 1 + parts->first_window[buffer + 1] - parts->first_window[buffer];
    *offset = 0;
    for (size_t part = buffer, clear = 0, turns = 0; clear < count; turns++) {
        uint64_t before = *offset;
        if (!clear_part(pass, part, offset, error))
            return false;
        clear = *offset == before ? clear + 1 : 1;
        /* Parts may push each other up in very many small steps. */
        if (*offset != before && turns > FREE_LAPS * count && pass->work > pass->allowed) {
            *offset = align_up(*offset + surplus(pass->peak, *offset) / 2,
                               parts->all.buffers[buffer].alignment);
            clear = 0;
        }
        part = next_part(parts, part);
        if (part == MP_NO_INDEX)
            part = buffer;
    }
    return true;
}

static bool take_place(struct pass *pass, size_t buffer, uint64_t offset, struct mp_error *error)
{
    const struct parts *parts = pass->parts;
    for (size_t part = buffer; part != MP_NO_INDEX; part = next_part(parts, part)) {
        pass->planning->trial[part] = offset + parts->shifts[part];
        if (has_pieces(&pass->planning->sections, part) &&
            !occupancy_add(pass->occupancy, part, offset + parts->shifts[part], error))
            return false;
    }
    if (parts->all.buffers[buffer].size > 0)
        pass->peak = larger(pass->peak, offset + parts->all.buffers[buffer].size);
    return true;
}

static bool place_in_turn(struct pass *pass, const struct sort_item *order, const char *name,
                          uint64_t budget, struct mp_error *error)
{
    const struct mp_problem *problem = pass->parts->whole;
    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].pin != MP_NONE &&
            !take_place(pass, i, problem->buffers[i].pin, error))
            return false;
    for (size_t k = 0; k < problem->count; k++) {
        size_t i = order[k].index;
        uint64_t offset;
        if (pass->peak >= pass->planning->peak)
            return true;
        if (problem->buffers[i].pin != MP_NONE)
            continue;
        pass->allowed = pass->work + surplus(budget, pass->work) / (problem->count - k);
        if (pass->work > budget)
            occupancy_coarsen(pass->occupancy);
        if (!find_place(pass, i, &offset, error) || !take_place(pass, i, offset, error))
            return false;
    }
    planning_offer(pass->planning, name);
    return true;
}

bool window_fit_plan(struct planning *planning, const struct parts *parts,
                     const struct sort_item *order, const char *name, uint64_t budget,
                     struct mp_error *error)
{
    struct pass pass = {planning, parts, occupancy_new(planning)};
    if (!pass.occupancy)
        return mp_fail_allocation(error);
    bool finished =
        planning_may_go_on(planning, error) && place_in_turn(&pass, order, name, budget, error);
    occupancy_free(pass.occupancy);
    return finished;
}
