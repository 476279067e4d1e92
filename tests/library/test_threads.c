/* Many threads on one connection. */
#include "tests/support/harness.h"

#include "proto/limits.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

struct worker {
    pthread_t thread;
    memplan_connection *connection;
    size_t number;
    atomic_bool done;
    bool passed;
};

static void start_workers(struct worker *workers, size_t count, memplan_connection *connection,
                          void *(*work)(void *))
{
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.connection = connection, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
}

static void finish_workers(struct worker *workers, size_t count)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        passed += workers[i].passed;
    }
    assert_int_equal(passed, count);
}

/* Each has a size and a mark of its own, so another's reply or bytes would show. */
static bool use_own_region(const struct worker *worker)
{
    size_t size = 64 * (worker->number + 1);
    memplan_region *region = reserve_one(worker->connection, size, NULL);
    size_t *mark = memplan_region_find(region, "data");
    if (!mark)
        return false;
    *mark = worker->number;
    bool intact = status_of(worker->connection, "budget") == BUDGET && *mark == worker->number &&
                  memplan_plan_peak(memplan_region_plan(region)) == size;
    return memplan_release(region, NULL) && intact;
}

static void *use_regions(void *argument)
{
    struct worker *worker = argument;
    worker->passed = true;
    for (int round = 0; round < 10; round++)
        worker->passed &= use_own_region(worker);
    return NULL;
}

static void more_threads_than_calls_in_flight_get_their_own_replies(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    enum {
        WORKERS = MP_MAX_IN_FLIGHT + 44
    };
    struct worker workers[WORKERS];
    start_workers(workers, WORKERS, connection, use_regions);
    finish_workers(workers, WORKERS);
    assert_int_equal(status_of(connection, "used"), 0);
    assert_int_equal(status_of(connection, "clients"), 1);
}

/* The request and the reply are both larger than a socket's buffer. */
static void *solve_large_problem(void *argument)
{
    struct worker *worker = argument;
    size_t count = 100000 + worker->number;
    memplan_problem *problem = memplan_problem_new();
    for (size_t i = 0; i < count; i++)
        memplan_problem_add_buffer(problem, NULL, MIB, i, i + 2);
    memplan_options *options = memplan_options_new();
    memplan_options_set_strategy(options, "basic");
    memplan_plan *plan = memplan_solve(worker->connection, problem, options, NULL);
    worker->passed =
        memplan_plan_buffer_count(plan) == count && memplan_plan_find(plan, "99999") == 99999;
    memplan_plan_free(plan);
    memplan_options_free(options);
    memplan_problem_free(problem);
    worker->done = true;
    return NULL;
}

static void ignore_signal(int number)
{
    (void)number;
}

static void large_calls_cross_each_other_under_a_hail_of_signals(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    enum {
        WORKERS = 4
    };
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    struct worker workers[WORKERS];
    start_workers(workers, WORKERS, connection, solve_large_problem);
    for (size_t busy = WORKERS; busy > 0; usleep(200)) {
        busy = 0;
        for (size_t i = 0; i < WORKERS; i++)
            busy += !workers[i].done && pthread_kill(workers[i].thread, SIGUSR1) == 0;
    }
    finish_workers(workers, WORKERS);
}

static void *ask_until_failure(void *argument)
{
    struct worker *worker = argument;
    memplan_error *error = NULL;
    while (!error) {
        memplan_table_free(memplan_status(worker->connection, &error));
        worker->done = true;
    }
    worker->passed = memplan_error_code(error) == MEMPLAN_UNAVAILABLE;
    memplan_error_free(error);
    return NULL;
}

static void every_waiting_thread_learns_of_a_dead_daemon(void **state)
{
    struct fixture *fixture = *state;
    enum {
        WORKERS = MP_MAX_IN_FLIGHT + 44
    };
    struct worker workers[WORKERS];
    start_workers(workers, WORKERS, fixture->connection, ask_until_failure);
    while (!workers[WORKERS - 1].done)
        usleep(1000);
    kill_and_wait(fixture->daemon);
    fixture->daemon = 0;
    finish_workers(workers, WORKERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(more_threads_than_calls_in_flight_get_their_own_replies),
        DAEMON_TEST(large_calls_cross_each_other_under_a_hail_of_signals),
        DAEMON_TEST(every_waiting_thread_learns_of_a_dead_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
