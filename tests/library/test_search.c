/* Watching and cancelling searches, and the helpers for training steps. */
#include "tests/support/harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    HOUR_MS = 3600000
};

struct solver {
    memplan_connection *connection;
    pthread_t thread, called_in;
    atomic_uint_least64_t peak; /* the last reported, or 0 */
    bool cancels_itself;
    atomic_bool held; /* keeps the callback from returning */
    memplan_plan *plan;
};

static uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % limit;
}

/* At each step two buffers divide their bytes anew. With every step full, no search closes it. */
static memplan_problem *hard_problem(void)
{
    enum {
        STEPS = 200,
        LIVE = 40
    };
    memplan_problem *problem = memplan_problem_new();
    uint64_t state = 1, sizes[LIVE], lowers[LIVE] = {0};
    for (size_t i = 0; i < LIVE; i++)
        sizes[i] = 1 + random_below(&state, 100000);
    for (uint64_t step = 1; step < STEPS; step++) {
        size_t a = random_below(&state, LIVE), b = (a + 1 + random_below(&state, LIVE - 1)) % LIVE;
        memplan_problem_add_buffer(problem, NULL, sizes[a], lowers[a], step);
        memplan_problem_add_buffer(problem, NULL, sizes[b], lowers[b], step);
        uint64_t total = sizes[a] + sizes[b];
        sizes[a] = 1 + random_below(&state, total - 1);
        sizes[b] = total - sizes[a];
        lowers[a] = lowers[b] = step;
    }
    for (size_t i = 0; i < LIVE; i++)
        memplan_problem_add_buffer(problem, NULL, sizes[i], lowers[i], STEPS);
    return problem;
}

static void on_progress(void *context, uint64_t peak, uint64_t bound, uint64_t elapsed_ms)
{
    struct solver *solver = context;
    if (peak == MEMPLAN_NONE || bound == 0 || bound > peak || elapsed_ms == 0)
        return;
    solver->called_in = pthread_self();
    solver->peak = peak;
    while (solver->held)
        usleep(1000);
    if (solver->cancels_itself)
        memplan_cancel(solver->connection);
}

static void *solve_for_an_hour(void *argument)
{
    struct solver *solver = argument;
    memplan_problem *problem = hard_problem();
    memplan_options *options = memplan_options_new();
    memplan_options_set_time_limit(options, HOUR_MS);
    memplan_options_set_progress(options, on_progress, solver);
    solver->plan = memplan_solve(solver->connection, problem, options, NULL);
    memplan_options_free(options);
    memplan_problem_free(problem);
    return NULL;
}

static void start_and_await_a_plan(struct solver *solver)
{
    assert_int_equal(pthread_create(&solver->thread, NULL, solve_for_an_hour, solver), 0);
    while (solver->peak == 0)
        usleep(1000);
}

static void expect_best_so_far(struct solver *solver)
{
    pthread_join(solver->thread, NULL);
    assert_non_null(solver->plan);
    assert_true(pthread_equal(solver->called_in, solver->thread));
    assert_true(memplan_plan_peak(solver->plan) <= solver->peak);
    assert_false(memplan_plan_is_optimal(solver->plan));
    memplan_plan_free(solver->plan);
}

static void one_cancel_ends_every_solve_under_way_and_no_later_one(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    struct solver first = {connection}, second = {connection}, later = {connection};
    start_and_await_a_plan(&first);
    start_and_await_a_plan(&second);
    memplan_cancel(connection);
    expect_best_so_far(&first);
    expect_best_so_far(&second);

    memplan_cancel(connection);
    start_and_await_a_plan(&later);
    memplan_cancel(connection);
    expect_best_so_far(&later);
}

static void a_callback_holds_up_no_other_thread_and_may_cancel(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    struct solver solver = {connection, .cancels_itself = true, .held = true};
    start_and_await_a_plan(&solver);
    assert_int_equal(status_of(connection, "budget"), BUDGET);
    solver.held = false;
    expect_best_so_far(&solver);
}

static void layers_run_backward_in_reverse(void **state)
{
    (void)state;
    assert_int_equal(memplan_backward_step(4, 0), 7);
    assert_int_equal(memplan_backward_step(4, 3), 4);
    assert_int_equal(memplan_backward_step(4, 4), MEMPLAN_NONE);
    assert_int_equal(memplan_backward_step((uint64_t)1 << 62, 0), INT64_MAX);
    assert_int_equal(memplan_backward_step(((uint64_t)1 << 62) + 1, 0), MEMPLAN_NONE);
}

static void an_overlay_needs_a_plan_and_an_alignment(void **state)
{
    memplan_plan *plan = solve_one(((struct fixture *)*state)->connection, 64);
    assert_int_equal(memplan_plan_overlay(plan, 64, 1, 100, 101), 0);
    assert_int_equal(memplan_plan_overlay(plan, 64, 0, 100, 101), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_overlay(plan, UINT64_MAX, 1, 100, 101), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_overlay(NULL, 64, 1, 100, 101), MEMPLAN_NONE);
    memplan_plan_free(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(one_cancel_ends_every_solve_under_way_and_no_later_one),
        DAEMON_TEST(a_callback_holds_up_no_other_thread_and_may_cancel),
        DAEMON_TEST(an_overlay_needs_a_plan_and_an_alignment),
        cmocka_unit_test(layers_run_backward_in_reverse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
