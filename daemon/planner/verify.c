/*
 * A sweep through time that keeps the live buffers in order of offset. They are disjoint until the
 * first collision, so a buffer that comes to life can only collide if it does with a neighbour.
 */
#include "daemon/planner/verify.h"

#include "daemon/planner/shared/rank_set.h"
#include "proto/array.h"

#include <inttypes.h>

/* A buffer's slot is its position when all are sorted by offset. */
struct slot {
    uint64_t offset;
    uint32_t buffer;
};

struct event {
    uint64_t step;
    uint32_t slot;
    bool arrives;
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;
    return a->offset != b->offset ? compare_numbers(a->offset, b->offset)
                                  : compare_numbers(a->buffer, b->buffer);
}

/* Lifetimes are half-open: within a step, buffers leave before others arrive. */
static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    if (a->step != b->step)
        return compare_numbers(a->step, b->step);
    return a->arrives != b->arrives ? a->arrives - b->arrives : compare_numbers(a->slot, b->slot);
}

static size_t add_stay(struct event *events, size_t count, uint32_t slot, struct mp_span stay)
{
    if (stay.lower < stay.upper) {
        events[count++] = (struct event){stay.lower, slot, true};
        events[count++] = (struct event){stay.upper, slot, false};
    }
    return count;
}

static size_t list_events(const struct mp_problem *problem, const struct slot *slots,
                          struct event *events)
{
    size_t count = 0;
    for (uint32_t slot = 0; slot < problem->count; slot++) {
        const struct mp_buffer *buffer = &problem->buffers[slots[slot].buffer];
        if (buffer->size == 0)
            continue;
        uint64_t since = buffer->lower;
        for (size_t k = 0; k < buffer->gap_count; k++) {
            struct mp_span gap = problem->gaps[buffer->first_gap + k];
            count = add_stay(events, count, slot, (struct mp_span){since, gap.lower});
            since = gap.upper;
        }
        count = add_stay(events, count, slot, (struct mp_span){since, buffer->upper});
    }
    qsort(events, count, sizeof *events, compare_events);
    return count;
}

static bool check_apart(const struct mp_problem *problem, struct slot low, struct slot high,
                        uint64_t step, struct mp_error *error)
{
    uint64_t low_end = low.offset + problem->buffers[low.buffer].size;
    if (low_end <= high.offset)
        return true;
    return mp_fail_at(error, MP_MISPLACED, low.buffer > high.buffer ? low.buffer : high.buffer,
                      "buffers %s and %s collide at step %" PRIu64 ": they hold bytes [%" PRIu64
                      ", %" PRIu64 ") and [%" PRIu64 ", %" PRIu64 ")",
                      mp_quote_buffer(problem, low.buffer).text,
                      mp_quote_buffer(problem, high.buffer).text, step, low.offset, low_end,
                      high.offset, high.offset + problem->buffers[high.buffer].size);
}

static bool check_arrival(const struct mp_problem *problem, const struct slot *slots,
                          const struct rank_set *live, struct event event, struct mp_error *error)
{
    size_t below = rank_set_neighbour(live, event.slot, false);
    size_t above = rank_set_neighbour(live, event.slot, true);
    return (below == MP_NO_INDEX ||
            check_apart(problem, slots[below], slots[event.slot], event.step, error)) &&
           (above == MP_NO_INDEX ||
            check_apart(problem, slots[event.slot], slots[above], event.step, error));
}

static bool check_collisions(const struct mp_problem *problem, const uint64_t *offsets,
                             struct mp_error *error)
{
    MP_AUTO_FREE struct rank_set *live = rank_set_new(problem->count);
    MP_AUTO_FREE struct slot *slots = mp_new_array(problem->count, sizeof *slots);
    MP_AUTO_FREE struct event *events =
        mp_new_array(2 * (problem->count + problem->gap_count), sizeof *events);
    if (!live || !slots || !events)
        return mp_fail_allocation(error);

    for (uint32_t i = 0; i < problem->count; i++)
        slots[i] = (struct slot){offsets[i], i};
    qsort(slots, problem->count, sizeof *slots, compare_slots);

    size_t event_count = list_events(problem, slots, events);
    for (size_t k = 0; k < event_count; k++) {
        if (events[k].arrives && !check_arrival(problem, slots, live, events[k], error))
            return false;
        rank_set_put(live, events[k].slot, events[k].arrives);
    }
    return true;
}

static bool check_offset(const struct mp_problem *problem, size_t index, uint64_t offset,
                         struct mp_error *error)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    if (offset == MP_NONE)
        return mp_fail_at(error, MP_MISPLACED, index, "buffer %s has no offset",
                          mp_quote_buffer(problem, index).text);
    if (offset > MP_MAX_NUMBER - buffer->size)
        return mp_fail_at(error, MP_MISPLACED, index,
                          "buffer %s: offset plus size overflows; the limit is 2^63 - 1",
                          mp_quote_buffer(problem, index).text);
    if (offset % buffer->alignment != 0)
        return mp_fail_at(error, MP_MISPLACED, index,
                          "buffer %s: offset %" PRIu64
                          " is not a multiple of its alignment (%" PRIu64 ")",
                          mp_quote_buffer(problem, index).text, offset, buffer->alignment);
    if (buffer->pin != MP_NONE && offset != buffer->pin)
        return mp_fail_at(error, MP_MISPLACED, index,
                          "buffer %s is pinned at %" PRIu64 " but placed at %" PRIu64,
                          mp_quote_buffer(problem, index).text, buffer->pin, offset);
    return true;
}

bool verify_placement(const struct mp_problem *problem, const uint64_t *offsets, uint64_t *peak,
                      struct mp_error *error)
{
    *peak = 0;
    for (size_t i = 0; i < problem->count; i++) {
        if (!check_offset(problem, i, offsets[i], error))
            return false;
        uint64_t size = problem->buffers[i].size;
        if (size > 0 && offsets[i] + size > *peak)
            *peak = offsets[i] + size;
    }
    return check_collisions(problem, offsets, error);
}
