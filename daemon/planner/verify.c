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

/* The bytes [start, end) that a buffer holds: all of its own, or one of its windows. */
struct holding {
    uint64_t start, end;
    size_t buffer;
};

struct window {
    const struct mp_gap *gap;
    size_t buffer;
};

/* A holding's slot is its position when all are sorted by start. */
struct sweep {
    const struct mp_problem *problem;
    struct window *windows;
    struct sort_item *slots; /* starts, and buffers or, numbered on from them, windows */
    struct sort_item *arrivals, *departures; /* steps and slots */
    size_t slot_count, stays;
};

static void list_slots(struct sweep *sweep, const uint64_t *offsets)
{
    const struct mp_problem *problem = sweep->problem;
    uint32_t count = 0;
    for (; count < problem->count; count++)
        sweep->slots[count] = (struct sort_item){offsets[count], count};
    for (size_t i = 0; problem->window_count > 0 && i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        for (size_t k = 0; buffer->size > 0 && k < buffer->gap_count; k++) {
            const struct mp_gap *gap = &problem->gaps[buffer->first_gap + k];
            if (gap->from < gap->to) {
                sweep->windows[count - problem->count] = (struct window){gap, i};
                sweep->slots[count] = (struct sort_item){offsets[i] + gap->from, count};
                count++;
            }
        }
    }
    sweep->slot_count = count;
}

static inline struct holding holding_in(const struct sweep *sweep, size_t slot)
{
    struct sort_item item = sweep->slots[slot];
    const struct mp_problem *problem = sweep->problem;
    if (item.index < problem->count)
        return (struct holding){item.key, item.key + problem->buffers[item.index].size, item.index};
    struct window window = sweep->windows[item.index - problem->count];
    return (struct holding){item.key, item.key + window.gap->to - window.gap->from, window.buffer};
}

static void add_stay(struct sweep *sweep, uint32_t slot, struct mp_span stay)
{
    if (stay.lower < stay.upper) {
        sweep->arrivals[sweep->stays] = (struct sort_item){stay.lower, slot};
        sweep->departures[sweep->stays++] = (struct sort_item){stay.upper, slot};
    }
}

static void list_stays(struct sweep *sweep)
{
    const struct mp_problem *problem = sweep->problem;
    for (uint32_t slot = 0; slot < sweep->slot_count; slot++) {
        size_t index = sweep->slots[slot].index;
        if (index >= problem->count) {
            const struct mp_gap *gap = sweep->windows[index - problem->count].gap;
            add_stay(sweep, slot, (struct mp_span){gap->lower, gap->upper});
            continue;
        }
        const struct mp_buffer *buffer = &problem->buffers[index];
        if (buffer->size == 0)
            continue;
        uint64_t since = buffer->lower;
        for (size_t k = 0; k < buffer->gap_count; k++) {
            struct mp_gap gap = problem->gaps[buffer->first_gap + k];
            add_stay(sweep, slot, (struct mp_span){since, gap.lower});
            since = gap.upper;
        }
        add_stay(sweep, slot, (struct mp_span){since, buffer->upper});
    }
}

static bool fail_for_collision(const struct mp_problem *problem, struct holding low,
                               struct holding high, uint64_t step, struct mp_error *error)
{
    return mp_fail_at(error, MP_MISPLACED, low.buffer > high.buffer ? low.buffer : high.buffer,
                      "buffers %s and %s collide at step %" PRIu64 ": they hold bytes [%" PRIu64
                      ", %" PRIu64 ") and [%" PRIu64 ", %" PRIu64 ")",
                      mp_quote_buffer(problem, low.buffer).text,
                      mp_quote_buffer(problem, high.buffer).text, step, low.start, low.end,
                      high.start, high.end);
}

static inline bool check_apart(const struct sweep *sweep, size_t low, size_t high, uint64_t step,
                               struct mp_error *error)
{
    return holding_in(sweep, low).end <= sweep->slots[high].key ||
           fail_for_collision(sweep->problem, holding_in(sweep, low), holding_in(sweep, high), step,
                              error);
}

static bool check_arrival(const struct sweep *sweep, const struct rank_set *live,
                          struct sort_item arrival, struct mp_error *error)
{
    size_t below = rank_set_neighbour(live, arrival.index, false);
    size_t above = rank_set_neighbour(live, arrival.index, true);
    return (below == MP_NO_INDEX || check_apart(sweep, below, arrival.index, arrival.key, error)) &&
           (above == MP_NO_INDEX || check_apart(sweep, arrival.index, above, arrival.key, error));
}

static bool check_collisions(const struct mp_problem *problem, const uint64_t *offsets,
                             struct mp_error *error)
{
    size_t most_slots = problem->count + problem->window_count;
    size_t most_stays = most_slots + problem->gap_count;
    MP_AUTO_FREE struct rank_set *live = rank_set_new(most_slots);
    MP_AUTO_FREE struct window *windows = mp_new_array(problem->window_count, sizeof *windows);
    /* The three lists in a row. Each sort takes the room after its list as scratch. */
    MP_AUTO_FREE struct sort_item *slots = mp_new_array(most_slots + 3 * most_stays, sizeof *slots);
    if (!live || !windows || !slots)
        return mp_fail_allocation(error);

    struct sort_item *arrivals = slots + most_slots, *departures = arrivals + most_stays;
    struct sweep sweep = {problem, windows, slots, arrivals, departures + most_stays};
    list_slots(&sweep, offsets);
    sort_items(slots, sweep.slot_count);
    list_stays(&sweep);
    sort_items(arrivals, sweep.stays);
    memcpy(departures, sweep.departures, sweep.stays * sizeof *departures);
    sort_items(departures, sweep.stays);

    for (size_t arrived = 0, left = 0; arrived < sweep.stays; arrived++) {
        /* Lifetimes are half-open: within a step, buffers leave before others arrive. */
        while (departures[left].key <= arrivals[arrived].key)
            rank_set_put(live, departures[left++].index, false);
        if (!check_arrival(&sweep, live, arrivals[arrived], error))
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
