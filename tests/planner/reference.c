#include "tests/planner/reference.h"

#include "proto/array.h"

#include <string.h>

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state >> 24) % limit;
}

void add_random_gaps(struct mp_problem *problem, size_t index, uint64_t *state)
{
    struct mp_error error;
    struct mp_gap gap = {.upper = problem->buffers[index].lower};
    while (random_below(state, 2)) {
        gap.lower = gap.upper + random_below(state, 3);
        gap.upper = gap.lower + 1 + random_below(state, 4);
        if (gap.upper > problem->buffers[index].upper)
            return;
        assert_true(mp_problem_add_gap(problem, index, gap, &error));
    }
}

void add_random_pins(struct mp_problem *problem, uint64_t *state, uint64_t size_limit)
{
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(problem->count, sizeof *offsets);
    assert_non_null(offsets);
    for (size_t i = 0; i < problem->count; i++) {
        struct mp_buffer *buffer = &problem->buffers[i];
        offsets[i] = random_below(state, 3 * size_limit) / buffer->alignment * buffer->alignment;
        bool pinned = random_below(state, 4) == 0;
        for (size_t k = 0; pinned && k < i; k++)
            pinned =
                problem->buffers[k].pin == MP_NONE || !reference_collide(problem, offsets, i, k);
        buffer->pin = pinned ? offsets[i] : MP_NONE;
    }
}

struct mp_problem random_problem(uint64_t seed, size_t most)
{
    /* Few sizes make ties; many reach past 32 bits. */
    static const uint64_t size_limits[] = {3, 20, 1000, UINT64_C(1) << 36};
    uint64_t state = seed;
    uint64_t count = random_below(&state, most + 1), steps = 1 + random_below(&state, 2 * most);
    uint64_t longest = 1 + random_below(&state, steps);
    uint64_t size_limit = size_limits[random_below(&state, MP_COUNT_OF(size_limits))];
    uint64_t unit = 1 + random_below(&state, 8), multiples = 1 + random_below(&state, 4);

    struct mp_problem problem = {0};
    struct mp_error error;
    for (size_t i = 0; i < count; i++) {
        struct mp_buffer buffer = {.alignment = 1, .pin = MP_NONE};
        buffer.size = 1 + random_below(&state, size_limit);
        buffer.lower = random_below(&state, steps);
        buffer.upper = buffer.lower + 1 + random_below(&state, longest);
        if (seed & WITH_ALIGNMENT)
            buffer.alignment = unit * (1 + random_below(&state, multiples));
        if ((seed & WITH_EMPTY) && random_below(&state, 5) == 0)
            buffer.size = 0;
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
        if (seed & WITH_GAPS)
            add_random_gaps(&problem, i, &state);
    }
    if (seed & WITH_PINS)
        add_random_pins(&problem, &state, size_limit);
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

struct mp_problem listed_problem(const struct mp_buffer *buffers, size_t count)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    for (size_t i = 0; i < count; i++)
        assert_true(mp_problem_add(&problem, &(char){(char)('a' + i)}, 1, buffers[i], &error));
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

bool reference_is_live(const struct mp_problem *problem, size_t index, uint64_t step)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    for (size_t k = buffer->first_gap; k < buffer->first_gap + buffer->gap_count; k++)
        if (problem->gaps[k].lower <= step && step < problem->gaps[k].upper)
            return false;
    return buffer->lower <= step && step < buffer->upper;
}

bool reference_collide(const struct mp_problem *problem, const uint64_t *offsets, size_t a,
                       size_t b)
{
    const struct mp_buffer *one = &problem->buffers[a], *other = &problem->buffers[b];
    if (one->size == 0 || other->size == 0 || offsets[a] + one->size <= offsets[b] ||
        offsets[b] + other->size <= offsets[a])
        return false;
    uint64_t step = one->lower > other->lower ? one->lower : other->lower;
    for (; step < one->upper && step < other->upper; step++)
        if (reference_is_live(problem, a, step) && reference_is_live(problem, b, step))
            return true;
    return false;
}

bool reference_is_valid(const struct mp_problem *problem, const uint64_t *offsets)
{
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        if (offsets[i] % buffer->alignment || (buffer->pin != MP_NONE && buffer->pin != offsets[i]))
            return false;
        for (size_t k = 0; k < i; k++)
            if (reference_collide(problem, offsets, i, k))
                return false;
    }
    return true;
}

uint64_t reference_peak(const struct mp_problem *problem, const uint64_t *offsets)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < problem->count; i++) {
        uint64_t size = problem->buffers[i].size;
        if (size > 0 && offsets[i] != MP_NONE && offsets[i] + size > peak)
            peak = offsets[i] + size;
    }
    return peak;
}

static uint64_t round_up(uint64_t offset, uint64_t alignment)
{
    return offset + (alignment - offset % alignment) % alignment;
}

/* Places the pins and the empty buffers, and leaves the rest at MP_NONE. */
static void place_fixed(const struct mp_problem *problem, uint64_t *offsets)
{
    for (size_t i = 0; i < problem->count; i++) {
        const struct mp_buffer *buffer = &problem->buffers[i];
        offsets[i] = buffer->size == 0 && buffer->pin == MP_NONE ? 0 : buffer->pin;
    }
}

static void place_lowest(const struct mp_problem *problem, uint64_t *offsets, size_t index)
{
    offsets[index] = 0;
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t k = 0; k < problem->count; k++) {
            if (k == index || offsets[k] == MP_NONE ||
                !reference_collide(problem, offsets, index, k))
                continue;
            offsets[index] =
                round_up(offsets[k] + problem->buffers[k].size, problem->buffers[index].alignment);
            moved = true;
        }
    }
}

static bool goes_before(const struct mp_buffer *a, const struct mp_buffer *b, const char *strategy)
{
    int64_t lower = (int64_t)(a->lower - b->lower), upper = (int64_t)(a->upper - b->upper);
    int64_t size = (int64_t)(a->size - b->size), length = upper - lower;
    const struct {
        const char *name;
        int64_t differences[3];
    } orders[] = {
        {"chronological", {lower}},
        {"compact", {-size, lower, -upper}},
        {"chronological-largest-first", {lower, -size, -upper}},
        {"earliest-end-first", {upper, size, lower}},
        {"latest-end-first", {-upper, -size, lower}},
        {"longest-lifetime-first", {-length, -size, lower}},
        {"shortest-lifetime-first", {length, -size, lower}},
    };
    for (size_t i = 0; i < MP_COUNT_OF(orders); i++)
        for (size_t k = 0; k < 3 && strcmp(orders[i].name, strategy) == 0; k++)
            if (orders[i].differences[k] != 0)
                return orders[i].differences[k] < 0;
    return false;
}

void reference_plan(const struct mp_problem *problem, const char *strategy, uint64_t *offsets)
{
    const struct mp_buffer *buffers = problem->buffers;
    place_fixed(problem, offsets);
    for (;;) {
        size_t next = MP_NO_INDEX;
        for (size_t i = 0; i < problem->count; i++)
            if (offsets[i] == MP_NONE &&
                (next == MP_NO_INDEX || goes_before(&buffers[i], &buffers[next], strategy)))
                next = i;
        if (next == MP_NO_INDEX)
            return;
        if (strcmp(strategy, "basic") == 0)
            offsets[next] = round_up(reference_peak(problem, offsets), buffers[next].alignment);
        else
            place_lowest(problem, offsets, next);
    }
}

/* Tries every order in which first fit gives rising offsets, from buffer `next` at `floor` on. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are buffers, which is a handful
static void try_orders(const struct mp_problem *problem, uint64_t *offsets, uint64_t floor,
                       size_t next, uint64_t *optimum)
{
    uint64_t peak = reference_peak(problem, offsets);
    bool complete = true;
    for (size_t i = 0; i < problem->count && peak < *optimum; i++) {
        if (offsets[i] != MP_NONE)
            continue;
        complete = false;
        place_lowest(problem, offsets, i);
        if (offsets[i] > floor || (offsets[i] == floor && i >= next))
            try_orders(problem, offsets, offsets[i], i + 1, optimum);
        offsets[i] = MP_NONE;
    }
    if (complete && peak < *optimum)
        *optimum = peak;
}

/*
 * First fit, in the order of an optimal plan's offsets, puts no buffer higher than that plan.
 * Repeating that ends at an optimal plan that first fit reproduces.
 */
uint64_t reference_optimum(const struct mp_problem *problem)
{
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(problem->count, sizeof *offsets);
    assert_non_null(offsets);
    uint64_t optimum = MP_NONE;
    place_fixed(problem, offsets);
    try_orders(problem, offsets, 0, 0, &optimum);
    return optimum;
}
