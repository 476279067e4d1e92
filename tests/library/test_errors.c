/* What the library says when things go wrong. */
#include "tests/support/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void a_run_of_calls_keeps_its_first_error(void **state)
{
    const struct fixture *fixture = *state;
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(fixture->socket, &error);
    memplan_plan *plan = memplan_solve(connection, NULL, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);
    assert_null(memplan_region_find(region, "data"));
    assert_null(memplan_attach(connection, "name", NULL, &error));
    assert_null(memplan_status(connection, &error));
    assert_false(memplan_remove(connection, "name", &error));
    assert_true(memplan_release(region, &error));
    assert_non_null(strstr(memplan_error_message(error), fixture->socket));
    expect_error(&error, MEMPLAN_UNAVAILABLE, "No such file or directory; start a daemon");

    assert_null(memplan_status(NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "the connection is NULL");
}

static void other_code_can_fail_as_the_library_does(void **state)
{
    (void)state;
    memplan_error *error = NULL;
    memplan_error_set(NULL, MEMPLAN_BUSY, "nobody asks");
    memplan_error_set(&error, MEMPLAN_DENIED, "100%s\033[2J");
    memplan_error_set(&error, MEMPLAN_BUSY, "the second");
    assert_int_equal(memplan_error_buffer(error), MEMPLAN_NO_INDEX);
    expect_error(&error, MEMPLAN_DENIED, "100%s?[2J");
    memplan_error_set(&error, MEMPLAN_OK, NULL);
    expect_error(&error, MEMPLAN_INVALID, "");
}

static void a_long_socket_path_is_not_cut(void **state)
{
    const struct fixture *fixture = *state;
    char path[256];
    snprintf(path, sizeof path, "%s/%0150d", fixture->folder, 0);
    memplan_error *error = NULL;
    assert_null(memplan_connect(path, &error));
    expect_error(&error, MEMPLAN_INVALID, "1 to 107");
}

/* Frees the problem. */
static void expect_refusal(memplan_connection *connection, memplan_problem *problem,
                           memplan_code code, size_t buffer, const char *part)
{
    memplan_error *error = NULL;
    assert_null(memplan_solve(connection, problem, NULL, &error));
    assert_int_equal(memplan_error_buffer(error), buffer);
    expect_error(&error, code, part);
    memplan_problem_free(problem);
    assert_int_equal(status_of(connection, "budget"), BUDGET);
}

static memplan_problem *two_buffers(const char *second_id, uint64_t second_upper)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "first", 8, 0, 1);
    memplan_problem_add_buffer(problem, second_id, 8, 0, second_upper);
    return problem;
}

static void a_bad_problem_names_its_buffer(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    expect_refusal(connection, two_buffers("first", 1), MEMPLAN_INVALID, 1, "duplicate");
    expect_refusal(connection, two_buffers("a\033b", 0), MEMPLAN_INVALID, 1, "\"a\\x1bb\": upper");
    expect_refusal(connection, two_buffers("b", (uint64_t)-1), MEMPLAN_INVALID, 1, "negative");

    memplan_problem *problem = two_buffers("b", 1);
    memplan_problem_set_alignment(problem, 0, MEMPLAN_NONE);
    expect_refusal(connection, problem, MEMPLAN_INVALID, 0, "overflows");

    problem = two_buffers("b", 1);
    memplan_problem_add_gap(problem, 2, 0, 1);
    assert_int_equal(memplan_problem_add_buffer(problem, "c", 8, 0, 1), MEMPLAN_NO_INDEX);
    expect_refusal(connection, problem, MEMPLAN_INVALID, MEMPLAN_NO_INDEX, "index 2");
}

static void problems_past_the_limits_leave_the_connection_usable(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_problem *problem = memplan_problem_new();
    for (size_t i = 0; i <= MEMPLAN_MAX_BUFFERS; i++)
        memplan_problem_add_buffer(problem, NULL, 1, i, i + 1);
    expect_refusal(connection, problem, MEMPLAN_TOO_LARGE, MEMPLAN_MAX_BUFFERS, "2000000");

    /* The ids alone are just within the limit. */
    char id[4096] = {0};
    memset(id, 'x', sizeof id - 1);
    problem = memplan_problem_new();
    for (size_t i = 0; i < 128 * MIB / sizeof id; i++)
        memplan_problem_add_buffer(problem, id, 1, i, i + 1);
    expect_refusal(connection, problem, MEMPLAN_TOO_LARGE, MEMPLAN_NO_INDEX, "the request takes");
}

static void a_dead_daemon_fails_calls_and_leaves_the_bytes(void **state)
{
    struct fixture *fixture = *state;
    memplan_region *region = reserve_one(fixture->connection, MIB, NULL);
    char *data = memplan_region_data(region);
    data[MIB - 1] = 42;
    kill_and_wait(fixture->daemon);
    fixture->daemon = 0;

    memplan_error *error = NULL;
    assert_null(memplan_status(fixture->connection, &error));
    expect_error(&error, MEMPLAN_STATE_LOST, "lost its state");
    assert_int_equal(data[MIB - 1], 42);
    assert_false(memplan_release(region, &error));
    expect_error(&error, MEMPLAN_STATE_LOST, "lost its state");
}

static void no_region_is_granted_without_a_lifeline(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    struct rlimit room_for_one = {(rlim_t)lowest_free + 1, before.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &room_for_one), 0);
    memplan_error *error = NULL;
    memplan_region *region = memplan_attach(connection, "any", NULL, &error);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
    assert_null(region);
    expect_error(&error, MEMPLAN_UNAVAILABLE, "too many open files");
}

static void a_private_daemon_that_cannot_start_is_named(void **state)
{
    const struct fixture *fixture = *state;
    memplan_error *error = NULL;
    assert_null(memplan_connect_private(fixture->socket, &error));
    assert_non_null(strstr(memplan_error_message(error), fixture->socket));
    expect_error(&error, MEMPLAN_UNAVAILABLE, "No such file");
    assert_null(memplan_connect_private("false", &error));
    expect_error(&error, MEMPLAN_UNAVAILABLE, "\"false\": the daemon closed the connection");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_run_of_calls_keeps_its_first_error),
        FOLDER_TEST(other_code_can_fail_as_the_library_does),
        FOLDER_TEST(a_long_socket_path_is_not_cut),
        DAEMON_TEST(a_bad_problem_names_its_buffer),
        DAEMON_TEST(problems_past_the_limits_leave_the_connection_usable),
        DAEMON_TEST(a_dead_daemon_fails_calls_and_leaves_the_bytes),
        DAEMON_TEST(no_region_is_granted_without_a_lifeline),
        FOLDER_TEST(a_private_daemon_that_cannot_start_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
