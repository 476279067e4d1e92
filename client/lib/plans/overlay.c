/* Finds room for scratch in a finished plan. */
#include "client/lib/plans/plan.h"

#include "proto/array.h"

#include <stdlib.h>

struct byte_range {
    uint64_t start, end;
};

static bool is_live(const struct mp_problem *problem, const struct mp_buffer *buffer, uint64_t step)
{
    if (step < buffer->lower || step >= buffer->upper)
        return false;
    for (size_t k = 0; k < buffer->gap_count; k++) {
        const struct mp_span *gap = &problem->gaps[buffer->first_gap + k];
        if (gap->lower <= step && step < gap->upper)
            return false;
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct byte_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* `taken` is sorted by start, and ends with an empty range at the peak. */
static uint64_t lowest_room(const struct byte_range *taken, size_t count, uint64_t size,
                            uint64_t alignment)
{
    uint64_t clear_from = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t room = taken[i].start > clear_from ? taken[i].start - clear_from : 0;
        uint64_t padding = (alignment - clear_from % alignment) % alignment;
        if (padding <= room && size <= room - padding)
            return clear_from + padding;
        if (taken[i].end > clear_from)
            clear_from = taken[i].end;
    }
    return MEMPLAN_NONE;
}

uint64_t memplan_plan_overlay(const memplan_plan *plan, uint64_t size, uint64_t alignment,
                              uint64_t step_a, uint64_t step_b)
{
    if (!plan || plan->pooled || alignment == 0)
        return MEMPLAN_NONE;
    /* Where ops run at once, steps do not tell what is live. */
    if (plan->graph.order == MP_STREAMS || plan->graph.order == MP_ANY)
        return MEMPLAN_NONE;
    const struct mp_problem *problem = &plan->problem;
    struct byte_range *taken = mp_new_array(problem->count + 1, sizeof *taken);
    if (!taken)
        return MEMPLAN_NONE;
    size_t count = 0;
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (buffer->size > 0 && plan->offsets[i] != MP_NONE &&
            (is_live(problem, buffer, step_a) || is_live(problem, buffer, step_b)))
            taken[count++] = (struct byte_range){plan->offsets[i], plan->offsets[i] + buffer->size};
    }
    qsort(taken, count, sizeof *taken, compare_starts);
    taken[count++] = (struct byte_range){plan->peak, plan->peak};
    uint64_t offset = lowest_room(taken, count, size, alignment);
    free(taken);
    return offset;
}

uint64_t memplan_backward_step(uint64_t layers, uint64_t layer)
{
    if (layer >= layers || layers - 1 > MP_MAX_NUMBER / 2)
        return MEMPLAN_NONE;
    return 2 * layers - 1 - layer;
}
