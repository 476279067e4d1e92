/* Problems and plans with pools. */
#include "tests/support/harness.h"

static memplan_error *error;

/* Only one of the two buffers fits the fast pool. */
static memplan_problem *two_buffers(void)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "large", 100, 0, 1);
    memplan_problem_add_buffer(problem, "small", 80, 0, 1);
    assert_int_equal(memplan_problem_add_pool(problem, "sram", 128), 0);
    assert_int_equal(memplan_problem_add_pool(problem, "dram", MEMPLAN_NONE), 1);
    return problem;
}

static memplan_connection *connection_of(void **state)
{
    return ((struct fixture *)*state)->connection;
}

static size_t pool_of_first(void **state, const memplan_problem *problem)
{
    memplan_plan *plan = memplan_solve(connection_of(state), problem, NULL, NULL);
    size_t pool = memplan_plan_pool_of(plan, 0);
    memplan_plan_free(plan);
    return pool;
}

static void a_plan_tells_its_pools(void **state)
{
    memplan_problem *problem = two_buffers();
    memplan_problem_set_accesses(problem, 1, 5);
    memplan_plan *original = memplan_solve(connection_of(state), problem, NULL, NULL);
    memplan_plan *plan = memplan_plan_copy(original);
    memplan_plan_free(original);
    memplan_problem_free(problem);
    assert_int_equal(memplan_plan_pool_count(plan), 2);
    assert_string_equal(memplan_plan_pool_name(plan, 1), "dram");
    assert_null(memplan_plan_pool_name(plan, 2));
    assert_int_equal(memplan_plan_pool_capacity(plan, 0), 128);
    assert_int_equal(memplan_plan_pool_capacity(plan, 1), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_pool_peak(plan, 0), 80);
    assert_int_equal(memplan_plan_pool_traffic(plan, 0), 400);
    assert_int_equal(memplan_plan_pool_of(plan, 0), 1);
    assert_int_equal(memplan_plan_pool_of(plan, 2), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_peak(plan), 180);
    assert_int_equal(memplan_plan_spill(plan), 100);
    assert_true(memplan_plan_spill_bound(plan) <= 100);
    memplan_plan_free(plan);
}

static void a_buffer_or_a_tensor_is_bound_to_a_pool_and_freed_again(void **state)
{
    memplan_problem *graph = memplan_problem_new();
    memplan_problem_add_pool(graph, "sram", 128);
    memplan_problem_add_pool(graph, "dram", MEMPLAN_NONE);
    memplan_problem_add_tensor(graph, "x", 100, MEMPLAN_KIND_INPUT);
    memplan_problem_add_input(graph, memplan_problem_add_op(graph, "f"), "x");
    memplan_problem *problems[] = {two_buffers(), graph};
    for (size_t i = 0; i < 2; i++) {
        memplan_problem_set_pool(problems[i], 0, "dram");
        assert_int_equal(pool_of_first(state, problems[i]), 1);
        memplan_problem_set_pool(problems[i], 0, NULL);
        assert_int_equal(pool_of_first(state, problems[i]), 0);
        memplan_problem_free(problems[i]);
    }
}

static void a_placement_is_verified_in_both_forms(void **state)
{
    memplan_connection *connection = connection_of(state);
    memplan_problem *problem = two_buffers();
    const uint64_t offsets[] = {0, 0};
    const size_t apart[] = {1, 0}, together[] = {1, 1};
    memplan_indexes none = {0};
    memplan_plan *plan =
        memplan_verify_pools(connection, problem, apart, offsets, 2, none, NULL, NULL);
    assert_int_equal(memplan_plan_spill(plan), 100);
    memplan_plan_free(plan);
    assert_null(
        memplan_verify_pools(connection, problem, together, offsets, 2, none, NULL, &error));
    expect_error(&error, MEMPLAN_MISPLACED, "small");

    for (size_t i = 0; i < 2; i++) {
        memplan_problem_set_offset(problem, i, 0);
        memplan_problem_set_pool(problem, i, i == 0 ? "sram" : "dram");
    }
    plan = memplan_verify(connection, problem, NULL, NULL);
    assert_int_equal(memplan_plan_spill(plan), 80);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

#define REFUSED(call)                                                      \
    do {                                                                   \
        assert_null(call);                                                 \
        expect_error(&error, MEMPLAN_INVALID, "pools cannot be reserved"); \
    } while (0)

static void nothing_takes_the_pools_for_one_memory(void **state)
{
    memplan_connection *connection = connection_of(state);
    memplan_problem *problem = two_buffers();
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    REFUSED(memplan_reserve(connection, plan, NULL, NULL, &error));
    REFUSED(memplan_get_or_create(connection, plan, "name", NULL, &error));
    REFUSED(memplan_request_reserve(connection, plan, NULL, NULL, &error));
    REFUSED(memplan_request_get_or_create(connection, plan, "name", NULL, &error));
    assert_int_equal(memplan_plan_overlay(plan, 1, 1, 0, 0), MEMPLAN_NONE);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

static void expect_invalid(void **state, memplan_problem *problem, const char *part)
{
    assert_null(memplan_solve(connection_of(state), problem, NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, part);
    memplan_problem_free(problem);
}

static void mistakes_are_reported_by_solving(void **state)
{
    memplan_problem *problem = two_buffers();
    assert_int_equal(memplan_problem_add_pool(problem, "SRAM", 1), MEMPLAN_NO_INDEX);
    expect_invalid(state, problem, "names that differ");
    memplan_problem_add_pool(problem = two_buffers(), NULL, 1);
    expect_invalid(state, problem, "name is NULL");
    memplan_problem_add_pool(problem = two_buffers(), "rom", (uint64_t)-2);
    expect_invalid(state, problem, "negative");
    memplan_problem_set_pool(problem = two_buffers(), 2, "sram");
    expect_invalid(state, problem, "no buffer at index 2");
    memplan_problem_set_pool(problem = two_buffers(), 1, "rom");
    expect_invalid(state, problem, "unknown pool \"rom\"");
    memplan_problem_set_accesses(problem = two_buffers(), 0, MEMPLAN_NONE);
    expect_invalid(state, problem, "negative");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_plan_tells_its_pools),
        DAEMON_TEST(a_buffer_or_a_tensor_is_bound_to_a_pool_and_freed_again),
        DAEMON_TEST(a_placement_is_verified_in_both_forms),
        DAEMON_TEST(nothing_takes_the_pools_for_one_memory),
        DAEMON_TEST(mistakes_are_reported_by_solving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
