/* What the planner says when it cannot give a plan. Buffers are size, lower, upper, alignment, pin.
 */
#include "daemon/planner/planner.h"
#include "tests/planner/reference.h"

/* Returns the code; a failure's sentence is in `error`. */
static enum mp_code verdict(const struct mp_problem *problem, const char *strategy,
                            uint64_t capacity, struct mp_error *error)
{
    struct planner_options options = {strategy, capacity, MP_NONE, 1, NULL};
    struct plan plan;
    if (!planner_plan(problem, &options, &plan, error))
        return error->code;
    assert_true(plan.peak <= capacity);
    free(plan.offsets);
    return MP_OK;
}

static void unknown_strategy_lists_the_names(void **state)
{
    (void)state;
    struct mp_error error;
    assert_int_equal(verdict(&(struct mp_problem){0}, "fast", MP_NONE, &error), MP_INVALID);
    assert_contains(error.message, "\"fast\"");
    size_t count = 0;
    for (; planner_strategy_name(count); count++)
        assert_contains(error.message, planner_strategy_name(count));
    assert_int_equal(count, 10);
}

static void no_fit_needs_a_proof(void **state)
{
    (void)state;
    struct mp_problem problem =
        PROBLEM_OF({9, 0, 2, 1, MP_NONE}, {1, 1, 9, 1, MP_NONE}, {5, 3, 8, 1, MP_NONE},
                   {7, 4, 5, 1, MP_NONE}, {2, 2, 6, 1, MP_NONE});
    struct mp_error error;
    assert_int_equal(verdict(&problem, "auto", 15, &error), MP_OK);
    assert_int_equal(verdict(&problem, "basic", 15, &error), MP_UNDECIDED);
    assert_contains(error.message, "lowest peak is 24 and the bound is 15");
    assert_int_equal(verdict(&problem, "basic", 14, &error), MP_NO_FIT);
    assert_contains(error.message, "step 4 needs 15");
    assert_contains(error.message, "are \"d\" (7 bytes), \"c\" (5 bytes), \"e\" (2 bytes)");
    mp_problem_clear(&problem);
}

static void padding_raises_the_bound(void **state)
{
    (void)state;
    struct mp_problem problem =
        PROBLEM_OF({65, 0, 1, 64, MP_NONE}, {100, 0, 1, 128, MP_NONE}, {1, 1, 2, 1, MP_NONE});
    struct mp_error error;
    assert_int_equal(verdict(&problem, "auto", 192, &error), MP_NO_FIT);
    assert_contains(error.message, "step 0 needs 193 with alignment");
    mp_problem_clear(&problem);
}

static void a_pin_raises_the_bound(void **state)
{
    (void)state;
    struct mp_problem problem = PROBLEM_OF({4, 0, 1, 1, 100}, {0, 0, 1, 1, 500});
    struct mp_error error;
    assert_int_equal(verdict(&problem, "auto", 104, &error), MP_OK);
    assert_int_equal(verdict(&problem, "auto", 103, &error), MP_NO_FIT);
    assert_contains(error.message, "\"a\" is pinned so that it ends at 104");
    mp_problem_clear(&problem);
}

static void impossible_pins_are_invalid(void **state)
{
    (void)state;
    struct mp_problem unaligned = PROBLEM_OF({4, 0, 1, 1, MP_NONE}, {4, 0, 1, 8, 12});
    struct mp_problem colliding = PROBLEM_OF({8, 5, 9, 1, 7}, {8, 0, 2, 1, 0}, {8, 2, 6, 1, 0});
    struct mp_error error;
    for (size_t k = 0; planner_strategy_name(k); k++) {
        assert_int_equal(verdict(&unaligned, planner_strategy_name(k), 1, &error), MP_INVALID);
        assert_int_equal(error.buffer, 1);
        assert_int_equal(verdict(&colliding, planner_strategy_name(k), 1, &error), MP_INVALID);
        assert_contains(error.message, "\"c\" and \"a\"");
        assert_contains(error.message, "byte 7 at step 5");
    }
    mp_problem_clear(&unaligned);
    mp_problem_clear(&colliding);
}

static void the_largest_numbers_do_not_overflow(void **state)
{
    (void)state;
    const uint64_t half = MP_MAX_NUMBER / 2;
    struct mp_problem problem = PROBLEM_OF({half - 2, 0, MP_MAX_NUMBER, 3, MP_NONE},
                                           {half - 2, half, MP_MAX_NUMBER, 3, MP_NONE});
    struct mp_error error;
    for (size_t k = 0; planner_strategy_name(k); k++) {
        assert_int_equal(verdict(&problem, planner_strategy_name(k), 2 * half - 2, &error), MP_OK);
        assert_int_equal(verdict(&problem, planner_strategy_name(k), 2 * half - 3, &error),
                         MP_NO_FIT);
    }
    mp_problem_clear(&problem);
}

static void stopping_before_any_plan_is_undecided(void **state)
{
    (void)state;
    struct mp_problem problem = PROBLEM_OF({4, 0, 1, 1, MP_NONE});
    atomic_bool stop = true;
    struct planner_options options = {NULL, MP_NONE, MP_NONE, 1, &stop};
    struct plan plan;
    struct mp_error error;
    assert_false(planner_plan(&problem, &options, &plan, &error));
    assert_int_equal(error.code, MP_UNDECIDED);
    mp_problem_clear(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_strategy_lists_the_names),
        cmocka_unit_test(no_fit_needs_a_proof),
        cmocka_unit_test(padding_raises_the_bound),
        cmocka_unit_test(a_pin_raises_the_bound),
        cmocka_unit_test(impossible_pins_are_invalid),
        cmocka_unit_test(the_largest_numbers_do_not_overflow),
        cmocka_unit_test(stopping_before_any_plan_is_undecided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
