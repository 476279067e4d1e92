#include "daemon/planner/placers/layers.h"

#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/occupancy.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    UNEVEN_PART = 6,   /* the layers' fullest sections may add up to 1/this more than the bound */
    SIMILAR_PART = 4,  /* sizes that differ by less than 1/this are dealt as one kind */
    MOST_PIN_USES = 2, /* per piece of the problem, since every layer may have to avoid every pin */
};

struct stack {
    struct planning *whole;
    struct sort_item *dealt; /* buffer k goes to layer k % layers */
    size_t count, layers;
    struct mp_buffer *buffers; /* of one layer: its own, then the pins that reach above the floor */
    uint64_t floor;            /* the top of the layers so far */
    uint64_t load;             /* the sum of their fullest sections */
};

static bool count_most_live(const struct sections *sections, size_t *most, struct mp_error *error)
{
    MP_AUTO_FREE uint32_t *changes = mp_new_array(sections->count + 1, sizeof *changes);
    if (!changes)
        return mp_fail_allocation(error);
    for (size_t k = 0; k < sections->piece_count; k++) {
        changes[sections->pieces[k].first]++;
        changes[sections->pieces[k].end]--;
    }
    for (uint32_t s = 0, live = 0; s < sections->count; s++) {
        live += changes[s];
        *most = larger(*most, live);
    }
    return true;
}

/* Buffers of a kind are dealt in order of time, which gives each layer its share at every step. */
static void deal(struct stack *stack)
{
    struct planning *whole = stack->whole;
    const struct mp_problem *problem = whole->problem;
    classic_sort(problem, COMPACT, stack->dealt);
    uint64_t kind = 0, least_size = MP_NONE;
    for (size_t k = 0; k < problem->count; k++) {
        uint32_t i = stack->dealt[k].index;
        const struct mp_buffer *buffer = &problem->buffers[i];
        whole->trial[i] = resting_offset(buffer);
        if (buffer->pin != MP_NONE || !has_pieces(&whole->sections, i))
            continue;
        if (buffer->size < least_size) {
            least_size = buffer->size - buffer->size / SIMILAR_PART;
            kind++;
        }
        uint64_t key = kind << 32 | whole_span(&whole->sections, i).first;
        stack->dealt[stack->count++] = (struct sort_item){key, i};
    }
    sort_items(stack->dealt, stack->count);
}

/* The first `own` buffers of `part` are those of the layer. */
static bool fit_layer(struct stack *stack, size_t layer, const struct planning *part, size_t own,
                      struct occupancy *occupancy, struct mp_error *error)
{
    MP_AUTO_FREE struct sort_item *order = mp_new_array(2 * own, sizeof *order);
    if (!order)
        return mp_fail_allocation(error);
    for (size_t k = own; k < part->problem->count; k++)
        if (!occupancy_add(occupancy, k, stack->buffers[k].pin, error))
            return false;
    classic_sort(&(struct mp_problem){.buffers = stack->buffers, .count = own}, COMPACT, order);
    uint64_t floor = stack->floor;
    for (size_t k = 0; k < own; k++) {
        size_t i = order[k].index;
        uint64_t offset = align_up(floor, stack->buffers[i].alignment);
        if (!occupancy_find(occupancy, i, &offset, error) ||
            !occupancy_add(occupancy, i, offset, error))
            return false;
        stack->whole->trial[stack->dealt[layer + i * stack->layers].index] = offset;
        stack->floor = larger(stack->floor, offset + stack->buffers[i].size);
    }
    return true;
}

/* A layer has sections of its own, far fewer than the whole's. */
static bool add_layer(struct stack *stack, size_t layer, struct mp_error *error)
{
    const struct planning *whole = stack->whole;
    const struct mp_buffer *buffers = whole->problem->buffers;
    struct mp_problem problem = {.buffers = stack->buffers, .gaps = whole->problem->gaps};
    for (size_t k = layer; k < stack->count; k += stack->layers)
        problem.buffers[problem.count++] = buffers[stack->dealt[k].index];
    size_t own = problem.count;
    for (size_t k = 0; k < whole->pin_count; k++)
        if (buffers[whole->pins[k]].pin + buffers[whole->pins[k]].size > stack->floor)
            problem.buffers[problem.count++] = buffers[whole->pins[k]];
    for (size_t k = 0; k < problem.count; k++)
        problem.gap_count += problem.buffers[k].gap_count;

    struct planning part = {.problem = &problem, .options = whole->options, .deadline_ms = MP_NONE};
    struct occupancy *occupancy = NULL;
    bool added = sections_build(&part.sections, &problem, error);
    if (added) {
        uint64_t fullest = 0;
        for (size_t s = 0; s < part.sections.count; s++)
            fullest = larger(fullest, part.sections.load[s]);
        stack->load += fullest;
        occupancy = occupancy_new(&part);
        added = occupancy ? fit_layer(stack, layer, &part, own, occupancy, error)
                          : mp_fail_allocation(error);
    }
    occupancy_free(occupancy);
    planning_clear(&part);
    return added;
}

bool plan_layers(struct planning *planning, size_t crowd, bool *is_fair, struct mp_error *error)
{
    *is_fair = false;
    size_t count = planning->problem->count, most_live = 0;
    if (!count_most_live(&planning->sections, &most_live, error))
        return false;
    size_t layers = most_live / crowd;
    if (planning->pin_count > 0)
        layers =
            smaller(layers, MOST_PIN_USES * planning->sections.piece_count / planning->pin_count);
    if (layers < 2)
        return true;
    MP_AUTO_FREE struct sort_item *dealt = mp_new_array(2 * count, sizeof *dealt);
    MP_AUTO_FREE struct mp_buffer *buffers =
        mp_new_array(count / layers + 1 + planning->pin_count, sizeof *buffers);
    if (!dealt || !buffers)
        return mp_fail_allocation(error);
    struct stack stack = {.whole = planning, .dealt = dealt, .layers = layers, .buffers = buffers};
    deal(&stack);
    uint64_t most_load = planning->bound.bytes + planning->bound.bytes / UNEVEN_PART;
    for (size_t layer = 0; layer < smaller(layers, stack.count); layer++) {
        if (!add_layer(&stack, layer, error))
            return false;
        if (stack.load > most_load)
            return true;
    }
    *is_fair = true;
    planning_offer(planning, "auto");
    return true;
}
