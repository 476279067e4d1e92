/* Finds room for scratch in a finished plan. */
#include "client/lib/plans/plan.h"

#include "proto/array.h"

#include <stdlib.h>

struct byte_range {
    uint64_t start, end;
};

/* Counted from the buffer's start. */
static struct byte_range bytes_needed(const struct mp_problem *problem,
                                      const struct mp_buffer *buffer, uint64_t step)
{
    if (step < buffer->lower || step >= buffer->upper)
        return (struct byte_range){0};
    for (size_t k = 0; k < buffer->gap_count; k++) {
        const struct mp_gap *gap = &problem->gaps[buffer->first_gap + k];
        if (gap->lower <= step && step < gap->upper)
            return (struct byte_range){gap->from, gap->to};
    }
    return (struct byte_range){0, buffer->size};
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
    struct byte_range *taken = mp_new_array(2 * problem->count + 1, sizeof *taken);
    if (!taken)
        return MEMPLAN_NONE;
    size_t count = 0;
    for (size_t i = 0; i < problem->count; i++) {
        uint64_t offset = plan->offsets[i];
        if (offset == MP_NONE)
            continue;
        struct byte_range a = bytes_needed(problem, &problem->buffers[i], step_a);
        struct byte_range b = bytes_needed(problem, &problem->buffers[i], step_b);
        if (a.start < a.end)
            taken[count++] = (struct byte_range){offset + a.start, offset + a.end};
        if (b.start < b.end && (b.start != a.start || b.end != a.end))
            taken[count++] = (struct byte_range){offset + b.start, offset + b.end};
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
