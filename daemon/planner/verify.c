/*
 * A sweep through time that keeps the live buffers in order of offset. They are disjoint until the
 * first collision, so a buffer that comes to life can only collide if it does with a neighbour.
 */
#include "daemon/planner/verify.h"

#include "daemon/planner/shared/rank_set.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

#include <inttypes.h>
#include <string.h>

/* A buffer's slot is its position when all are sorted by offset. */
struct sweep {
    struct sort_item *slots;                 /* offsets and buffers */
    struct sort_item *arrivals, *departures; /* steps and slots */
    size_t stays;
};

static void add_stay(struct sweep *sweep, uint32_t slot, struct mp_span stay)
{
    if (stay.lower < stay.upper) {
        sweep->arrivals[sweep->stays] = (struct sort_item){stay.lower, slot};
        sweep->departures[sweep->stays++] = (struct sort_item){stay.upper, slot};
    }
}

static void list_stays(struct sweep *sweep, const struct mp_problem *problem)
{
    for (uint32_t slot = 0; slot < problem->count; slot++) {
        const struct mp_buffer *buffer = &problem->buffers[sweep->slots[slot].index];
        if (buffer->size == 0)
            continue;
        uint64_t since = buffer->lower;
        for (size_t k = 0; k < buffer->gap_count; k++) {
            struct mp_span gap = problem->gaps[buffer->first_gap + k];
            add_stay(sweep, slot, (struct mp_span){since, gap.lower});
            since = gap.upper;
        }
        add_stay(sweep, slot, (struct mp_span){since, buffer->upper});
    }
}

static bool check_apart(const struct mp_problem *problem, struct sort_item low,
                        struct sort_item high, uint64_t step, struct mp_error *error)
{
    uint64_t low_end = low.key + problem->buffers[low.index].size;
    if (low_end <= high.key)
        return true;
    return mp_fail_at(error, MP_MISPLACED, low.index > high.index ? low.index : high.index,
                      "buffers %s and %s collide at step %" PRIu64 ": they hold bytes [%" PRIu64
                      ", %" PRIu64 ") and [%" PRIu64 ", %" PRIu64 ")",
                      mp_quote_buffer(problem, low.index).text,
                      mp_quote_buffer(problem, high.index).text, step, low.key, low_end, high.key,
                      high.key + problem->buffers[high.index].size);
}

static bool check_arrival(const struct mp_problem *problem, const struct sort_item *slots,
                          const struct rank_set *live, struct sort_item arrival,
                          struct mp_error *error)
{
    size_t below = rank_set_neighbour(live, arrival.index, false);
    size_t above = rank_set_neighbour(live, arrival.index, true);
    return (below == MP_NO_INDEX ||
            check_apart(problem, slots[below], slots[arrival.index], arrival.key, error)) &&
           (above == MP_NO_INDEX ||
            check_apart(problem, slots[arrival.index], slots[above], arrival.key, error));
}

static bool check_collisions(const struct mp_problem *problem, const uint64_t *offsets,
                             struct mp_error *error)
{
    size_t most_stays = problem->count + problem->gap_count;
    MP_AUTO_FREE struct rank_set *live = rank_set_new(problem->count);
    /* The three lists in a row. Each sort takes the room after its list as scratch. */
    MP_AUTO_FREE struct sort_item *slots =
        mp_new_array(problem->count + 3 * most_stays, sizeof *slots);
    if (!live || !slots)
        return mp_fail_allocation(error);

    for (uint32_t i = 0; i < problem->count; i++)
        slots[i] = (struct sort_item){offsets[i], i};
    sort_items(slots, problem->count);
    struct sort_item *arrivals = slots + problem->count, *departures = arrivals + most_stays;
    struct sweep sweep = {slots, arrivals, departures + most_stays};
    list_stays(&sweep, problem);
    sort_items(arrivals, sweep.stays);
    memcpy(departures, sweep.departures, sweep.stays * sizeof *departures);
    sort_items(departures, sweep.stays);

    for (size_t arrived = 0, left = 0; arrived < sweep.stays; arrived++) {
        /* Lifetimes are half-open: within a step, buffers leave before others arrive. */
        while (departures[left].key <= arrivals[arrived].key)
            rank_set_put(live, departures[left++].index, false);
        if (!check_arrival(problem, slots, live, arrivals[arrived], error))
            return false;
        rank_set_put(live, arrivals[arrived].index, true);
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
