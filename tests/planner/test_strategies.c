/* Properties of every strategy on seeded random problems. */
#include "daemon/planner/placers/skyline.h"
#include "daemon/planner/planner.h"
#include "proto/array.h"
#include "tests/planner/reference.h"

enum {
    SEEDS = 60 * FEATURE_SETS,
    MOST_BUFFERS = 60,
    MOST_FOR_OPTIMUM = 6,
};

static const char *const first_fits[] = {
    "chronological",           "compact",          "chronological-largest-first",
    "earliest-end-first",      "latest-end-first", "longest-lifetime-first",
    "shortest-lifetime-first",
};

/* Plans, and checks what must hold of any plan. */
static struct plan checked_plan(const struct mp_problem *problem, const char *strategy,
                                uint64_t capacity, uint64_t seed)
{
    struct planner_options options = {strategy, capacity, MP_NONE, 1, NULL};
    struct plan plan;
    struct mp_error error;
    assert_for_seed(seed, planner_plan(problem, &options, &plan, &error));
    assert_for_seed(seed, reference_is_valid(problem, plan.offsets));
    assert_for_seed(seed, plan.peak == reference_peak(problem, plan.offsets));
    assert_for_seed(seed, plan.bound <= plan.peak);
    assert_for_seed(seed, plan.optimal == (plan.peak == plan.bound));
    assert_for_seed(seed, plan.repeatable);
    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].size == 0 && problem->buffers[i].pin == MP_NONE)
            assert_for_seed(seed, plan.offsets[i] == 0);
    return plan;
}

/* Expects `strategy` to give the offsets of the reference's `model`, and returns their peak. */
static uint64_t compare(const struct mp_problem *problem, const char *strategy, const char *model,
                        uint64_t seed)
{
    uint64_t expected[MOST_BUFFERS];
    reference_plan(problem, model, expected);
    struct plan plan = checked_plan(problem, strategy, MP_NONE, seed);
    if (memcmp(plan.offsets, expected, problem->count * sizeof *expected) != 0)
        fail_msg("seed %" PRIu64 ": %s differs from the reference", seed, strategy);
    assert_string_equal(plan.strategy, model);
    free(plan.offsets);
    return plan.peak;
}

static void classic_strategies_match_the_reference(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct mp_problem problem = random_problem(seed, MOST_BUFFERS);
        compare(&problem, "basic", "basic", seed);
        uint64_t lowest = MP_NONE;
        size_t winner = 0;
        for (size_t k = 0; k < MP_COUNT_OF(first_fits); k++) {
            uint64_t peak = compare(&problem, first_fits[k], first_fits[k], seed);
            if (peak < lowest) {
                lowest = peak;
                winner = k;
            }
        }
        compare(&problem, "best", first_fits[winner], seed);
        mp_problem_clear(&problem);
    }
}

/* The capacity ends the search, which could take its whole budget on each of these. */
static void auto_fits_wherever_best_does(void **state)
{
    (void)state;
    size_t better = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct mp_problem problem = random_problem(seed, MOST_BUFFERS);
        struct plan best = checked_plan(&problem, "best", MP_NONE, seed);
        struct plan plan = checked_plan(&problem, NULL, best.peak, seed);
        assert_string_equal(plan.strategy, "auto");
        assert_for_seed(seed, plan.peak <= best.peak);
        better += plan.peak < best.peak;
        free(best.offsets);
        free(plan.offsets);
        mp_problem_clear(&problem);
    }
    assert_true(better > 0);
}

static uint64_t fullest_step(const struct mp_problem *problem)
{
    uint64_t fullest = 0;
    for (uint64_t step = 0; step < (uint64_t)4 * MOST_FOR_OPTIMUM; step++) {
        uint64_t load = 0;
        for (size_t i = 0; i < problem->count; i++)
            load += reference_is_live(problem, i, step) ? problem->buffers[i].size : 0;
        fullest = load > fullest ? load : fullest;
    }
    return fullest;
}

static void bound_lies_between_the_fullest_step_and_the_optimum(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < (uint64_t)4 * SEEDS; seed++) {
        struct mp_problem problem = random_problem(seed, MOST_FOR_OPTIMUM);
        struct mp_error error;
        uint64_t bound;
        assert_true(planner_bound(&problem, &bound, &error));
        assert_for_seed(seed, bound >= fullest_step(&problem));
        assert_for_seed(seed, bound <= reference_optimum(&problem));
        mp_problem_clear(&problem);
    }
}

/* A skyline that has run before gives a valid plan, and the same one as a new skyline. */
static void check_rerun(const struct planning *planning, struct skyline *used, uint64_t *state,
                        uint64_t seed)
{
    double priorities[MOST_BUFFERS];
    for (size_t i = 0; i < MOST_BUFFERS; i++)
        priorities[i] = (double)random_below(state, MOST_BUFFERS) / 3;
    uint64_t offsets[MOST_BUFFERS] = {0}, expected[MOST_BUFFERS] = {0};
    struct mp_error error;
    struct skyline *fresh = skyline_new(planning);
    assert_true(skyline_pass(fresh, priorities, expected, &error));
    assert_true(skyline_pass(used, priorities, offsets, &error));
    assert_for_seed(seed, reference_is_valid(planning->problem, offsets));
    assert_for_seed(seed, memcmp(offsets, expected, sizeof offsets) == 0);
    skyline_free(fresh);
}

static void skyline_can_be_rerun_with_any_priorities(void **state)
{
    (void)state;
    struct planner_options options = {NULL, MP_NONE, MP_NONE, 1, NULL};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        if (seed & WITH_PINS)
            continue;
        struct mp_problem problem = random_problem(seed, MOST_BUFFERS);
        struct planning planning;
        struct mp_error error;
        assert_true(planning_begin(&planning, &problem, &options, &error));
        struct skyline *skyline = skyline_new(&planning);
        uint64_t random = seed;
        for (int pass = 0; pass < 3; pass++)
            check_rerun(&planning, skyline, &random, seed);
        skyline_free(skyline);
        planning_clear(&planning);
        mp_problem_clear(&problem);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classic_strategies_match_the_reference),
        cmocka_unit_test(auto_fits_wherever_best_does),
        cmocka_unit_test(bound_lies_between_the_fullest_step_and_the_optimum),
        cmocka_unit_test(skyline_can_be_rerun_with_any_priorities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
