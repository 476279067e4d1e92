/* The bound for buffers with gaps, against every subset and against the optimum. */
#include "daemon/planner/planner.h"
#include "proto/numbers.h"
#include "tests/planner/puzzles.h"

enum {
    STEPS = 24,
    SEEDS = 400,
};

static uint64_t bound_of(const struct mp_problem *problem)
{
    uint64_t bound;
    struct mp_error error;
    assert_true(planner_bound(problem, &bound, &error));
    return bound;
}

/* Adds a buffer that is live in step `start` + k for each bit k of `steps`. */
static void add_blinking(struct mp_problem *problem, uint64_t size, uint64_t alignment,
                         uint64_t start, uint32_t steps)
{
    struct mp_error error;
    struct mp_buffer buffer = {size, start, start + STEPS, alignment, MP_NONE};
    assert_true(mp_problem_add(problem, NULL, 0, buffer, &error));
    for (uint64_t k = 0; k < STEPS; k++)
        if (!(steps >> k & 1))
            assert_true(mp_problem_add_gap(problem, problem->count - 1,
                                           (struct mp_gap){start + k, start + k + 1}, &error));
}

/* Each buffer is live in a few scattered steps, which are noted in `steps`. */
static struct mp_problem blinking_problem(uint64_t seed, size_t count, uint64_t most_alignment,
                                          uint32_t *steps)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    uint64_t state = seed, unit = 1 + seed % most_alignment;
    for (size_t i = 0; i < count; i++) {
        steps[i] = 0;
        for (uint64_t left = 1 + random_below(&state, 9); left > 0; left--)
            steps[i] |= 1U << random_below(&state, STEPS);
        uint64_t alignment = unit * (1 + random_below(&state, smaller(most_alignment, 2)));
        add_blinking(&problem, 1 + random_below(&state, 30), alignment, 0, steps[i]);
    }
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

/* Of the subsets in which every two buffers meet; with `at_once`, all in one step. */
static uint64_t heaviest_subset(const struct mp_problem *problem, const uint32_t *steps,
                                bool at_once)
{
    uint64_t heaviest = 0;
    for (uint32_t subset = 0; subset < 1U << problem->count; subset++) {
        uint64_t bytes = 0;
        uint32_t common = UINT32_MAX;
        bool all_meet = true;
        for (size_t a = 0; a < problem->count && all_meet; a++) {
            if (!(subset >> a & 1))
                continue;
            bytes += problem->buffers[a].size;
            common &= steps[a];
            for (size_t b = 0; b < a; b++)
                all_meet &= !(subset >> b & 1) || (steps[a] & steps[b]);
        }
        if (all_meet && (common || !at_once))
            heaviest = larger(heaviest, bytes);
    }
    return heaviest;
}

static void the_bound_is_the_heaviest_set_that_all_meet(void **state)
{
    (void)state;
    size_t raised = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint32_t steps[11];
        struct mp_problem problem = blinking_problem(seed, 11, 1, steps);
        uint64_t bound = bound_of(&problem);
        assert_for_seed(seed, bound == heaviest_subset(&problem, steps, false));
        raised += bound > heaviest_subset(&problem, steps, true);
        mp_problem_clear(&problem);
    }
    assert_true(raised > SEEDS / 4);
}

static void the_bound_never_exceeds_the_optimum(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint32_t steps[6];
        struct mp_problem problems[] = {blinking_problem(seed, 6, 8, steps),
                                        crowded_problem(seed | WITH_GAPS, 6)};
        for (size_t k = 0; k < 2; k++) {
            assert_for_seed(seed, bound_of(&problems[k]) <= reference_optimum(&problems[k]));
            mp_problem_clear(&problems[k]);
        }
    }
}

/* Three buffers that meet two at a time. */
static void add_triangle(struct mp_problem *problem, uint64_t size, uint64_t alignment,
                         uint64_t start)
{
    add_blinking(problem, size, alignment, start, 0x5);
    add_blinking(problem, size + 2, alignment, start, 0x3);
    add_blinking(problem, size + 1, alignment, start, 0x6);
}

static void a_set_is_found_among_thousands_of_larger_buffers(void **state)
{
    (void)state;
    struct mp_problem problem = {0};
    struct mp_error error;
    for (uint64_t i = 0; i < 5000; i++)
        add_blinking(&problem, 250, 1, i * STEPS, 0x5);
    add_triangle(&problem, 100, 1, (uint64_t)2500 * STEPS + 4);
    assert_true(mp_problem_check(&problem, &error));
    assert_int_equal(bound_of(&problem), 303);
    mp_problem_clear(&problem);
}

/* One buffer meets each of a crowd that is live together, but never the whole crowd at once. */
static void a_set_may_have_hundreds_of_buffers(void **state)
{
    (void)state;
    struct mp_problem problem = {0};
    struct mp_error error;
    add_blinking(&problem, 7, 1, 0, 0x5);
    for (int i = 0; i < 300; i++)
        add_blinking(&problem, 1, 1, 0, i % 2 ? 0x3 : 0x6);
    assert_true(mp_problem_check(&problem, &error));
    assert_int_equal(bound_of(&problem), 307);
    mp_problem_clear(&problem);
}

static void no_fit_names_the_set_and_no_step(void **state)
{
    (void)state;
    static const struct {
        uint64_t alignment;
        const char *need;
    } cases[] = {{1, "3 buffers need 33, as every two"}, {8, "3 buffers need 42 with alignment,"}};
    for (size_t k = 0; k < 2; k++) {
        struct mp_problem problem = {0};
        struct mp_error error;
        struct plan plan;
        add_triangle(&problem, 10, cases[k].alignment, 0);
        assert_true(mp_problem_check(&problem, &error));
        struct planner_options options = {"basic", 32, MP_NONE, 1};
        assert_false(planner_plan(&problem, &options, &plan, &error));
        assert_int_equal(error.code, MP_NO_FIT);
        assert_contains(error.message, cases[k].need);
        assert_contains(error.message, "are \"1\" (12 bytes), \"2\" (11 bytes), \"0\" (10 bytes)");
        mp_problem_clear(&problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bound_is_the_heaviest_set_that_all_meet),
        cmocka_unit_test(the_bound_never_exceeds_the_optimum),
        cmocka_unit_test(a_set_is_found_among_thousands_of_larger_buffers),
        cmocka_unit_test(a_set_may_have_hundreds_of_buffers),
        cmocka_unit_test(no_fit_names_the_set_and_no_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
