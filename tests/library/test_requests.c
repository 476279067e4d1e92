/* Waiting for a region in a poll loop. */
#include "tests/library/turns.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    THREADS = 4,
    ROUNDS = 100,
    NAMES = 16,
    MANY_BUFFERS = 50000
};

static bool is_readable(const memplan_request *request, int timeout_ms)
{
    struct pollfd entry = {.fd = memplan_request_descriptor(request), .events = POLLIN};
    return poll(&entry, 1, timeout_ms) == 1;
}

static memplan_region *poll_to_the_end(memplan_request *request, memplan_error **error)
{
    REQUIRE(request);
    do
        REQUIRE(is_readable(request, PATIENCE_MS));
    while (!memplan_request_ready(request));
    return memplan_request_finish(request, error);
}

/* The request has to outlast the plan and the options. */
static memplan_request *begin_turn(memplan_connection *connection)
{
    AUTO_PLAN plan = solve_one(connection, MIB);
    AUTO_OPTIONS options = patient("gpu");
    return memplan_request_reserve(connection, plan, NULL, options, NULL);
}

static void the_descriptor_tells_of_a_reply_that_another_call_read(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_connection *other = memplan_connect(NULL, NULL);
    memplan_region *turn = poll_to_the_end(begin_turn(other), NULL);
    memplan_request *request = begin_turn(connection);
    await_status(connection, "waiters", 1);
    assert_false(is_readable(request, 0) || memplan_request_ready(request));
    memplan_error *error = NULL;
    assert_null(memplan_request_finish(request, &error));
    expect_error(&error, MEMPLAN_BUSY, "no outcome");

    memplan_release(turn, NULL);
    memplan_disconnect(other);
    assert_true(is_readable(request, PATIENCE_MS));
    assert_int_equal(status_of(connection, "used"), MIB);
    assert_true(is_readable(request, 0) && memplan_request_ready(request));
    assert_true(is_readable(request, 0));
    turn = memplan_request_finish(request, NULL);
    assert_true(can_write(memplan_region_data(turn)) && memplan_release(turn, NULL));
}

static void cancelling_leaves_the_queue_or_gives_the_region_back(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_connection *other = memplan_connect(NULL, NULL);
    memplan_request *granted = begin_turn(other);
    await_status(connection, "used", MIB);
    memplan_request *first = begin_turn(connection), *second = begin_turn(connection);
    await_status(connection, "waiters", 2);
    memplan_request_cancel(first);
    assert_int_equal(status_of(connection, "waiters"), 1);
    memplan_request_cancel(granted);
    while (!memplan_request_ready(second))
        assert_true(is_readable(second, PATIENCE_MS));
    assert_int_equal(status_of(connection, "used"), MIB);
    memplan_request_cancel(second);
    assert_int_equal(status_of(connection, "used"), 0);
    memplan_disconnect(other);
}

static void an_unknown_plan_is_sent_again(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_connection *elsewhere = memplan_connect_private(NULL, NULL);
    memplan_plan *plan = solve_one(elsewhere, MIB);
    memplan_disconnect(elsewhere);
    char name[] = "weights";
    memplan_request *request = memplan_request_get_or_create(connection, plan, name, NULL, NULL);
    memplan_plan_free(plan);
    name[0] = '\0';
    memplan_region *draft = poll_to_the_end(request, NULL);
    assert_true(memplan_publish(draft, NULL) && memplan_remove(connection, "weights", NULL));
    memplan_release(draft, NULL);
}

static void the_daemons_death_is_an_outcome(void **state)
{
    struct fixture *fixture = *state;
    AUTO_OPTIONS options = patient(NULL);
    memplan_request *request = memplan_request_attach(fixture->connection, "never", options, NULL);
    kill_and_wait(fixture->daemon);
    fixture->daemon = 0;
    memplan_error *error = NULL;
    assert_null(poll_to_the_end(request, &error));
    expect_error(&error, MEMPLAN_STATE_LOST, "lost its state");
}

static void a_child_has_none_of_a_request(void **state)
{
    const struct fixture *fixture = *state;
    memplan_request *request = begin_turn(fixture->connection);
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(count_entries("/proc/self/fd") == fixture->descriptors);
        memplan_error *error = NULL;
        REQUIRE(!memplan_request_finish(request, &error));
        _exit(memplan_error_code(error));
    }
    assert_int_equal(wait_for(child), MEMPLAN_UNAVAILABLE);
    memplan_region *region = poll_to_the_end(request, NULL);
    assert_true(region && memplan_release(region, NULL));
}

/* The daemon is stopped while the requests move on, so that the tethers come close together. */
static void each_tether_goes_with_its_own_region(void **state)
{
    const struct fixture *fixture = *state;
    memplan_connection *connection = fixture->connection;
    memplan_region *regions[NAMES];
    memplan_request *requests[NAMES];
    uint64_t used = 0;
    for (int i = 0; i < NAMES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        regions[i] = publish_one(connection, (uint64_t)(i + 1) * MIB, name, 1);
        requests[i] = memplan_request_attach(connection, name, NULL, NULL);
        used += memplan_region_size(regions[i]);
    }
    for (int i = 0; i < NAMES; i++)
        memplan_release(regions[i], NULL);
    kill(fixture->daemon, SIGSTOP);
    assert_int_equal(waitpid(fixture->daemon, NULL, WUNTRACED), fixture->daemon);
    for (int i = 0; i < NAMES; i++)
        assert_false(memplan_request_ready(requests[i]));
    kill(fixture->daemon, SIGCONT);
    for (int i = 0; i < NAMES; i++)
        regions[i] = poll_to_the_end(requests[i], NULL);
    for (int i = 0; i < NAMES; i++) {
        used -= memplan_region_size(regions[i]);
        assert_true(memplan_release(regions[i], NULL));
        await_status(connection, "used", used);
    }
    assert_int_equal(used, 0);
}

static void unread_replies_do_not_block_a_large_request(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_problem *problem = memplan_problem_new();
    for (uint64_t i = 0; i < MANY_BUFFERS; i++)
        memplan_problem_set_offset(problem, memplan_problem_add_buffer(problem, NULL, 64, i, i + 1),
                                   0);
    AUTO_PLAN plan = memplan_verify(connection, problem, NULL, NULL);
    memplan_region *region = memplan_reserve(connection, plan, "large", NULL, NULL);
    memplan_request *requests[NAMES];
    for (int i = 0; i < NAMES; i++)
        assert_non_null(requests[i] = memplan_request_attach(connection, "large", NULL, NULL));
    AUTO_PLAN again = memplan_verify(connection, problem, NULL, NULL);
    assert_non_null(again);
    for (int i = 0; i < NAMES; i++)
        memplan_request_cancel(requests[i]);
    memplan_problem_free(problem);
    memplan_release(region, NULL);
    assert_int_equal(status_of(connection, "used"), 0);
}

static void requests_leave_room_for_other_calls(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    AUTO_OPTIONS options = patient(NULL);
    memplan_request *requests[MEMPLAN_MAX_REQUESTS];
    memplan_error *error = NULL;
    for (int i = 0; i < MEMPLAN_MAX_REQUESTS; i++)
        assert_non_null(requests[i] = memplan_request_attach(connection, "never", options, NULL));
    assert_null(memplan_request_attach(connection, "never", options, &error));
    expect_error(&error, MEMPLAN_TOO_LARGE, "limit");
    assert_int_equal(status_of(connection, "waiters"), MEMPLAN_MAX_REQUESTS);
    memplan_cancel(connection);
    for (int i = 0; i < MEMPLAN_MAX_REQUESTS; i++) {
        assert_null(poll_to_the_end(requests[i], &error));
        expect_error(&error, MEMPLAN_TIMEOUT, "wait has ended");
    }
    memplan_region *region = poll_to_the_end(begin_turn(connection), NULL);
    assert_true(region && memplan_release(region, NULL));
}

static void *poll_and_cancel(void *connection)
{
    AUTO_PLAN plan = solve_one(connection, MIB);
    AUTO_OPTIONS options = patient(NULL);
    for (int round = 0; round < ROUNDS; round++) {
        memplan_request_cancel(memplan_request_reserve(connection, plan, NULL, options, NULL));
        memplan_request_cancel(memplan_request_attach(connection, "weights", options, NULL));
        memplan_request *request = memplan_request_attach(connection, "weights", options, NULL);
        memplan_region *region = poll_to_the_end(request, NULL);
        REQUIRE(region && memplan_release(region, NULL));
    }
    return NULL;
}

static void threads_poll_on_one_connection(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *region = publish_one(connection, MIB, "weights", 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, poll_and_cancel, connection), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    memplan_release(region, NULL);
    await_status(connection, "used", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(the_descriptor_tells_of_a_reply_that_another_call_read),
        DAEMON_TEST(cancelling_leaves_the_queue_or_gives_the_region_back),
        DAEMON_TEST(an_unknown_plan_is_sent_again),
        DAEMON_TEST(the_daemons_death_is_an_outcome),
        DAEMON_TEST(a_child_has_none_of_a_request),
        DAEMON_TEST(each_tether_goes_with_its_own_region),
        DAEMON_TEST(unread_replies_do_not_block_a_large_request),
        DAEMON_TEST(requests_leave_room_for_other_calls),
        DAEMON_TEST(threads_poll_on_one_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
