/* Long problems that the skyline passes miss are settled by way of their core, with no search. */
#include "daemon/planner/strategies/core.h"
#include "daemon/planner/strategies/skylines.h"
#include "daemon/planner/strategies/top_layer.h"
#include "daemon/planner/verify.h"
#include "tests/planner/puzzles.h"

enum {
    SEEDS = 12,
    CACHES = 12,
    TOKENS = 12,
    STEPS_PER_CACHE = 10,
    STEPS_PER_TOKEN = CACHES * STEPS_PER_CACHE + 4,
    LAST_STEP = (TOKENS + 2) * STEPS_PER_TOKEN,
};

static void add(struct mp_problem *problem, uint64_t size, uint64_t lower, uint64_t steps,
                bool reversed)
{
    struct mp_error error;
    lower = reversed ? LAST_STEP - lower - steps : lower;
    struct mp_buffer buffer = {size, lower, lower + steps, 1, MP_NONE};
    assert_true(mp_problem_add(problem, NULL, 0, buffer, &error));
}

/* Each token copies every cache into a longer one, among small temporaries, and ends in logits. */
static struct mp_problem decoding_loop(uint64_t seed)
{
    struct mp_problem problem = {0};
    bool reversed = seed % 2;
    uint64_t state = seed;
    uint64_t prompt = 8 + random_below(&state, 16), logits = 20000 + random_below(&state, 60000);
    for (uint64_t token = 0; token < TOKENS; token++) {
        uint64_t step = token * STEPS_PER_TOKEN;
        for (uint64_t cache = 0; cache < CACHES; cache++) {
            add(&problem, 1024 * (prompt + token), step, STEPS_PER_TOKEN + 1, reversed);
            for (uint64_t k = 0; k < STEPS_PER_CACHE; k++, step++)
                add(&problem, 1 + random_below(&state, 1024), step, 2 + random_below(&state, 3),
                    reversed);
        }
        add(&problem, logits, step, 3, reversed);
    }
    struct mp_error error;
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

static bool settles(const struct mp_problem *problem,
                    bool (*stage)(struct planning *, struct mp_error *))
{
    struct planner_options options = {NULL, MP_NONE, MP_NONE, 1};
    struct planning planning;
    struct mp_error error;
    uint64_t peak;
    assert_true(planning_begin(&planning, problem, &options, &error) && stage(&planning, &error));
    assert_true(verify_placement(problem, planning.best, &peak, &error));
    assert_int_equal(peak, planning.peak);
    bool settled = planning_is_settled(&planning);
    planning_clear(&planning);
    return settled;
}

static void decoding_loops_reach_the_bound(void **state)
{
    (void)state;
    size_t missed_without = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct mp_problem problem = decoding_loop(seed);
        assert_for_seed(seed, settles(&problem, plan_skylines_and_core));
        missed_without += !settles(&problem, plan_skylines);
        mp_problem_clear(&problem);
    }
    print_message("the passes alone miss %zu of %d\n", missed_without, SEEDS);
    assert_true(missed_without > 0);
}

/* Lifetimes of all lengths, under a load that rises to sharp peaks. Some are aligned or empty. */
static struct mp_problem peaks(uint64_t seed)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    uint64_t state = seed;
    for (int i = 0; i < 3000; i++) {
        uint64_t steps = 1 + random_below(&state, UINT64_C(1) << random_below(&state, 10));
        uint64_t lower = 1000 * (1 + random_below(&state, 3)) - random_below(&state, steps + 20);
        uint64_t size = random_below(&state, UINT64_C(16) << random_below(&state, 12));
        struct mp_buffer buffer = {size, lower, lower + steps, i % 8 ? 1 : 4, MP_NONE};
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
    }
    return problem;
}

static size_t layers_lowered;

/* A goal just below the peak lets the layer be tried wherever it could gain at all. */
static bool lower_top_layer(struct planning *planning, struct mp_error *error)
{
    assert_true(plan_first_skylines(planning, error));
    uint64_t peak = planning->peak;
    bool finished = plan_top_layer(planning, peak - (peak > planning->proved), error);
    layers_lowered += planning->peak < peak;
    return finished;
}

static void top_layers_lower_plans_and_keep_them_valid(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < UINT64_C(4) * SEEDS; seed++) {
        struct mp_problem problem = peaks(seed);
        settles(&problem, lower_top_layer);
        mp_problem_clear(&problem);
    }
    print_message("%zu plans were lowered\n", layers_lowered);
    assert_true(layers_lowered > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decoding_loops_reach_the_bound),
        cmocka_unit_test(top_layers_lower_plans_and_keep_them_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
