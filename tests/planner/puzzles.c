#include "tests/planner/puzzles.h"

#include "daemon/planner/placers/classic.h"
#include "proto/array.h"

enum {
    LONGEST_PIECE = 6,
    PIECES_IN_HEIGHT = 4, /* at least */
};

#define PICK(state, choices) ((choices)[random_below(state, MP_COUNT_OF(choices))])

/* Multiplies all bytes by as much as the limit on a problem's total allows. */
static void magnify(struct mp_problem *problem)
{
    uint64_t total = 1, highest_pin = 0;
    for (size_t i = 0; i < problem->count; i++) {
        total += problem->buffers[i].size + problem->buffers[i].alignment;
        if (resting_offset(&problem->buffers[i]) > highest_pin)
            highest_pin = problem->buffers[i].pin;
    }
    uint64_t factor = MP_MAX_NUMBER / (total + highest_pin);
    for (size_t i = 0; i < problem->count; i++) {
        struct mp_buffer *buffer = &problem->buffers[i];
        buffer->size *= factor;
        buffer->alignment *= buffer->alignment > 1 ? factor : 1;
        if (buffer->pin != MP_NONE)
            buffer->pin *= factor;
    }
}

struct mp_problem crowded_problem(uint64_t seed, size_t most)
{
    static const uint64_t alignment_sets[][3] = {{2, 2, 2}, {3, 3, 3}, {4, 4, 4}, {8, 8, 8},
                                                 {1, 1, 2}, {1, 2, 4}, {2, 4, 8}, {1, 3, 6},
                                                 {1, 2, 3}, {2, 4, 6}, {2, 3, 6}, {4, 4, 12}};
    static const uint64_t size_limits[] = {2, 4, 8, 30}, divisors[] = {1, 1, 1, 2, 3, 4, 6};
    uint64_t state = ~seed;
    const uint64_t *alignments = PICK(&state, alignment_sets);
    uint64_t size_limit = PICK(&state, size_limits), divisor = PICK(&state, divisors);
    uint64_t count = most - random_below(&state, most / 2), steps = 1 + random_below(&state, most);

    struct mp_problem problem = {0};
    struct mp_error error;
    struct mp_buffer buffer = {.alignment = 1, .pin = MP_NONE};
    for (size_t i = 0; i < count; i++) {
        /* What is not drawn anew makes a twin, or nearly one, of the buffer before. */
        if (i == 0 || random_below(&state, 4)) {
            buffer.lower = random_below(&state, steps);
            buffer.upper = buffer.lower + 1 + random_below(&state, steps);
        }
        if (buffer.size == 0 || random_below(&state, 3))
            buffer.size = divisor * (1 + random_below(&state, size_limit));
        if ((seed & WITH_ALIGNMENT) && (i == 0 || random_below(&state, 3)))
            buffer.alignment = alignments[random_below(&state, 3)];
        if ((seed & WITH_EMPTY) && random_below(&state, 8) == 0)
            buffer.size = 0;
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
        if (seed & WITH_GAPS)
            add_random_gaps(&problem, i, &state);
    }
    if (seed & WITH_PINS)
        add_random_pins(&problem, &state, divisor * size_limit / 2);
    if (random_below(&state, 8) == 0)
        magnify(&problem);
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

struct jigsaw {
    struct mp_problem problem;
    uint64_t seed, state;
    uint64_t *free_from; /* per byte: a step */
};

static void add_piece(struct jigsaw *jigsaw, struct mp_buffer buffer, uint64_t offset)
{
    uint64_t alignment = 1 + random_below(&jigsaw->state, 8);
    buffer.alignment = (jigsaw->seed & WITH_ALIGNMENT) && offset % alignment == 0 ? alignment : 1;
    bool pinned = (jigsaw->seed & WITH_PINS) && random_below(&jigsaw->state, 8) == 0;
    buffer.pin = pinned ? offset : MP_NONE;
    struct mp_error error;
    assert_true(mp_problem_add(&jigsaw->problem, NULL, 0, buffer, &error));
}

/* Fills `size` free bytes from `step` on with a buffer, and any gap in it with a second one. */
static void cut_piece(struct jigsaw *jigsaw, uint64_t step, uint64_t offset, uint64_t size)
{
    uint64_t upper = step + 1 + random_below(&jigsaw->state, LONGEST_PIECE);
    add_piece(jigsaw, (struct mp_buffer){size, step, upper}, offset);
    if ((jigsaw->seed & WITH_GAPS) && upper > step + 2 && random_below(&jigsaw->state, 3) == 0) {
        struct mp_gap gap = {step + 1, upper - 1};
        struct mp_error error;
        assert_true(mp_problem_add_gap(&jigsaw->problem, jigsaw->problem.count - 1, gap, &error));
        add_piece(jigsaw, (struct mp_buffer){size, gap.lower, gap.upper}, offset);
    }
    for (uint64_t k = 0; k < size; k++)
        jigsaw->free_from[offset + k] = upper;
}

struct mp_problem jigsaw_problem(uint64_t seed, uint64_t height, uint64_t steps)
{
    MP_AUTO_FREE uint64_t *free_from = mp_new_array(height, sizeof *free_from);
    assert_non_null(free_from);
    struct jigsaw jigsaw = {{0}, seed, ~seed, free_from};
    for (uint64_t step = 0; step < steps; step++) {
        for (uint64_t offset = 0; offset < height; offset++) {
            uint64_t wanted = 1 + random_below(&jigsaw.state, height / PIECES_IN_HEIGHT), size = 0;
            while (size < wanted && offset + size < height && free_from[offset + size] <= step)
                size++;
            if (size > 0)
                cut_piece(&jigsaw, step, offset, size);
        }
    }
    struct mp_error error;
    assert_true(mp_problem_check(&jigsaw.problem, &error));
    return jigsaw.problem;
}

void begin_poorly(struct planning *planning, const struct mp_problem *problem,
                  const struct planner_options *options)
{
    struct mp_error error;
    assert_true(planning_begin(planning, problem, options, &error));
    assert_true(plan_basic(planning, &error));
}
