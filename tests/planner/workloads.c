#include "tests/planner/workloads.h"

#include "proto/array.h"
#include "proto/numbers.h"

enum {
    MOST_BUFFERS = 1024,

    TILING_HEIGHT = 1024,
    TILING_STEPS = 128,
    TILES = 200,
    TILES_WITH_PINS = 70,
    TILES_PER_PIN = 30,
    LARGEST_ALIGNMENT = 8,

    TRAINING_LAYERS = 24,
    BUSY_PERCENT = 85, /* of the largest load */
    DECODING_LAYERS = 6,
    DECODING_TOKENS = 6,
    STEPS_PER_TOKEN = 2 * DECODING_LAYERS,
};

/* A problem in the making, and the plan that proves its optimum. */
struct draft {
    struct mp_problem problem;
    uint64_t offsets[MOST_BUFFERS];
    uint64_t state;
};

static void add(struct draft *draft, uint64_t size, uint64_t lower, uint64_t upper, uint64_t offset)
{
    struct mp_error error;
    assert_true(draft->problem.count < MOST_BUFFERS);
    draft->offsets[draft->problem.count] = offset;
    assert_true(mp_problem_add(&draft->problem, NULL, 0,
                               (struct mp_buffer){size, lower, upper, 1, MP_NONE}, &error));
}

/* From 1 to `most`, with small numbers far more likely, as among tensors' sizes. */
static uint64_t skewed(struct draft *draft, uint64_t most)
{
    return 1 + random_below(&draft->state, larger(most >> random_below(&draft->state, 4), 1));
}

static uint64_t load_at(const struct mp_problem *problem, uint64_t step)
{
    uint64_t load = 0;
    for (size_t i = 0; i < problem->count; i++)
        load += reference_is_live(problem, i, step) ? problem->buffers[i].size : 0;
    return load;
}

static uint64_t largest_load(const struct mp_problem *problem)
{
    uint64_t load = 0;
    for (size_t i = 0; i < problem->count; i++)
        load = larger(load, load_at(problem, problem->buffers[i].lower));
    return load;
}

/* The lowest run of bytes that are free at the step. It is empty if there is none below `height`.
 */
static struct mp_span lowest_hole(const struct draft *draft, uint64_t step, uint64_t height)
{
    for (uint64_t lower = 0;;) {
        struct mp_span next = {height, height};
        for (size_t i = 0; i < draft->problem.count; i++)
            if (draft->offsets[i] >= lower && draft->offsets[i] < next.lower &&
                reference_is_live(&draft->problem, i, step))
                next = (struct mp_span){draft->offsets[i],
                                        draft->offsets[i] + draft->problem.buffers[i].size};
        if (next.lower > lower || lower == height)
            return (struct mp_span){lower, next.lower};
        lower = next.upper;
    }
}

/* The order in which the buffers were made would give the plan away to first-fit. */
static void shuffle(struct draft *draft)
{
    struct mp_buffer *buffers = draft->problem.buffers;
    for (size_t i = 1; i < draft->problem.count; i++) {
        size_t other = random_below(&draft->state, i + 1);
        struct mp_buffer buffer = buffers[i];
        buffers[i] = buffers[other];
        buffers[other] = buffer;
    }
}

/* Checks the proof: the plan is valid, and its peak is the load of some step. */
static struct workload finish(struct draft *draft)
{
    struct mp_error error;
    assert_true(mp_problem_check(&draft->problem, &error));
    assert_true(reference_is_valid(&draft->problem, draft->offsets));
    uint64_t load = largest_load(&draft->problem);
    assert_int_equal(load, reference_peak(&draft->problem, draft->offsets));
    shuffle(draft);
    return (struct workload){draft->problem, load};
}

/* Cuts a buffer of at least the mean area in two, by bytes or by steps, until there are `count`. */
static void tile(struct draft *draft, size_t count)
{
    add(draft, TILING_HEIGHT, 0, TILING_STEPS, 0);
    while (draft->problem.count < count) {
        size_t i = random_below(&draft->state, draft->problem.count);
        struct mp_buffer *buffer = &draft->problem.buffers[i], whole = *buffer;
        uint64_t length = whole.upper - whole.lower;
        if (whole.size * length < (uint64_t)TILING_HEIGHT * TILING_STEPS / count)
            continue;
        if (whole.size > 1 && random_below(&draft->state, 2)) {
            uint64_t size = buffer->size = 1 + random_below(&draft->state, whole.size - 1);
            add(draft, whole.size - size, whole.lower, whole.upper, draft->offsets[i] + size);
        } else if (length > 1) {
            uint64_t step = buffer->upper =
                whole.lower + 1 + random_below(&draft->state, length - 1);
            add(draft, whole.size, step, whole.upper, draft->offsets[i]);
        }
    }
}

struct workload tiling_workload(uint64_t seed)
{
    struct draft draft = {.state = seed};
    tile(&draft, TILES);
    return finish(&draft);
}

struct workload pinned_tiling_workload(uint64_t seed)
{
    struct draft draft = {.state = ~seed};
    tile(&draft, TILES_WITH_PINS);
    for (size_t i = 0; i < draft.problem.count; i++) {
        struct mp_buffer *buffer = &draft.problem.buffers[i];
        buffer->alignment = common_divisor(draft.offsets[i], LARGEST_ALIGNMENT);
        if (i % TILES_PER_PIN == 0)
            buffer->pin = draft.offsets[i];
    }
    return finish(&draft);
}

/* Places the buffers as an allocator would at run time, and returns the peak. */
static uint64_t allocate(struct draft *draft)
{
    reference_plan(&draft->problem, "chronological", draft->offsets);
    return reference_peak(&draft->problem, draft->offsets);
}

/* The step's op takes every free byte below the peak, like a kernel that is offered what is spare.
 */
static void add_workspaces(struct draft *draft, uint64_t step, uint64_t peak)
{
    for (struct mp_span hole = lowest_hole(draft, step, peak); hole.lower < hole.upper;
         hole = lowest_hole(draft, step, peak))
        add(draft, hole.upper - hole.lower, step, step + 1, hole.lower);
}

struct workload training_workload(uint64_t seed)
{
    struct draft draft = {.state = seed};
    const uint64_t layers = TRAINING_LAYERS;
    for (uint64_t layer = 0; layer < layers; layer++) {
        uint64_t forward = layer, backward = 2 * layers - 1 - layer;
        uint64_t update = 2 * layers + layer;
        uint64_t activation = 64 * skewed(&draft, 64), weights = 64 * skewed(&draft, 64);
        add(&draft, activation, forward, forward + 2 + layer % 3, 0);   /* to a skip connection */
        add(&draft, activation, forward, backward + 1, 0);              /* kept for the gradient */
        add(&draft, activation, backward, backward + 2 + layer % 3, 0); /* the gradient */
        add(&draft, weights, backward, update + 1, 0);                  /* that of the weights */
        add(&draft, weights, update, update + 2, 0);                    /* the optimizer's */
    }
    uint64_t peak = allocate(&draft), busiest = largest_load(&draft.problem);
    for (uint64_t step = 0; step < 3 * layers; step++)
        if (100 * load_at(&draft.problem, step) >= BUSY_PERCENT * busiest)
            add_workspaces(&draft, step, peak);
    return finish(&draft);
}

struct workload decoding_workload(uint64_t seed)
{
    struct draft draft = {.state = seed};
    uint64_t prompt = 8 + random_below(&draft.state, 8);
    for (uint64_t layer = 0; layer < DECODING_LAYERS; layer++) {
        uint64_t head = 16 + skewed(&draft, 48), hidden = 16 * skewed(&draft, 48);
        for (uint64_t token = 0; token < DECODING_TOKENS; token++) {
            uint64_t step = token * STEPS_PER_TOKEN + 2 * layer, length = prompt + token;
            add(&draft, head * length, step, step + STEPS_PER_TOKEN + 1, 0);     /* keys */
            add(&draft, head * length, step + 1, step + STEPS_PER_TOKEN + 2, 0); /* values */
            add(&draft, 8 * length, step, step + 2, 0);                          /* scores */
            add(&draft, hidden, step + 1, step + 4, 0);                          /* the residual */
        }
    }
    uint64_t peak = allocate(&draft);
    for (uint64_t token = 0; token < DECODING_TOKENS; token++)
        add_workspaces(&draft, token * STEPS_PER_TOKEN, peak);
    return finish(&draft);
}
