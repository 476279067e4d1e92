/* Waiting for memory and for a slot. */
#include "tests/library/turns.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    WORKERS = 6,
    TURNS = 40
};

static memplan_region *take_turn(memplan_connection *connection, uint64_t size,
                                 memplan_error **error)
{
    AUTO_PLAN plan = solve_one(connection, size);
    AUTO_OPTIONS options = patient("gpu");
    return memplan_reserve(connection, plan, NULL, options, error);
}

static void work_in_turns(memplan_connection *connection, atomic_int *inside, int number)
{
    size_t size = (size_t)number * MIB / 4;
    for (int turn = 0; turn < TURNS; turn++) {
        memplan_region *region = take_turn(connection, size, NULL);
        REQUIRE(region && atomic_fetch_add(inside, 1) == 0);
        char *data = memset(memplan_region_data(region), number, size);
        usleep(100);
        REQUIRE(data[0] == number && data[size - 1] == number);
        atomic_fetch_sub(inside, 1);
        REQUIRE(memplan_release(region, NULL));
    }
}

static void processes_in_one_slot_need_only_the_largest_plan(void **state)
{
    const struct fixture *fixture = *state;
    atomic_int *inside =
        mmap(NULL, sizeof *inside, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = fork_child();
        if (workers[i] == 0) {
            work_in_turns(memplan_connect(NULL, NULL), inside, i + 1);
            _exit(0);
        }
    }
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(wait_for(workers[i]), 0);
    assert_int_equal(status_of(fixture->connection, "peak"), WORKERS * MIB / 4);
    munmap(inside, sizeof *inside);
}

struct team {
    atomic_int inside, members;
};

static void *work_in_team(void *argument)
{
    struct team *team = argument;
    memplan_connection *connection = memplan_connect(NULL, NULL);
    work_in_turns(connection, &team->inside, ++team->members);
    memplan_disconnect(connection);
    return NULL;
}

static void threads_take_turns_with_a_connection_each(void **state)
{
    const struct fixture *fixture = *state;
    struct team team = {0};
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work_in_team, &team), 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(status_of(fixture->connection, "peak"), WORKERS * MIB / 4);
}

static void a_connection_never_waits_for_its_own_turn(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *turn = take_turn(connection, MIB, NULL);
    memplan_error *error = NULL;
    assert_null(take_turn(connection, MIB, &error));
    expect_error(&error, MEMPLAN_NO_MEMORY, "own");
    memplan_release(turn, NULL);
}

static pid_t start_holder(uint64_t size)
{
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(take_turn(memplan_connect(NULL, NULL), size, NULL));
        stay_until_killed();
    }
    return child;
}

static void the_dead_leave_the_queue_and_pass_their_turn_on(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    pid_t holder = start_holder(MIB);
    await_status(connection, "used", MIB);
    pid_t first = start_holder(2 * MIB);
    await_status(connection, "waiters", 1);
    pid_t second = start_holder(3 * MIB);
    await_status(connection, "waiters", 2);
    kill_and_wait(first);
    await_status(connection, "waiters", 1);
    kill_and_wait(holder);
    await_status(connection, "used", 3 * MIB);
    kill_and_wait(second);
    await_status(connection, "used", 0);
}

static void a_wait_runs_out(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    pid_t holder = start_holder(BUDGET);
    await_status(connection, "used", BUDGET);
    AUTO_PLAN plan = solve_one(connection, MIB);
    AUTO_OPTIONS options = memplan_options_new();
    memplan_error *error = NULL;
    assert_null(memplan_reserve(connection, plan, NULL, options, &error));
    expect_error(&error, MEMPLAN_NO_MEMORY, "");
    memplan_options_set_wait(options, 20);
    assert_null(memplan_reserve(connection, plan, NULL, options, &error));
    expect_error(&error, MEMPLAN_TIMEOUT, "");
    assert_null(memplan_attach(connection, "never", options, &error));
    expect_error(&error, MEMPLAN_TIMEOUT, "never");
    kill_and_wait(holder);
}

static void a_long_group_name_is_refused_and_not_cut(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    char group[1000] = {0};
    AUTO_OPTIONS options = patient(memset(group, 'g', sizeof group - 1));
    AUTO_PLAN plan = solve_one(connection, MIB);
    memplan_error *error = NULL;
    assert_null(memplan_reserve(connection, plan, NULL, options, &error));
    expect_error(&error, MEMPLAN_TOO_LARGE, "group");
}

static void *cancel_the_waiter(void *connection)
{
    while (status_of(connection, "waiters") == 0)
        usleep(1000);
    memplan_cancel(connection);
    return NULL;
}

static void cancelling_ends_the_longest_wait(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    pid_t holder = start_holder(MIB);
    await_status(connection, "used", MIB);
    AUTO_PLAN plan = solve_one(connection, MIB);
    AUTO_OPTIONS options = patient("gpu");
    memplan_options_set_wait(options, MEMPLAN_NONE);
    for (int attaching = 0; attaching < 2; attaching++) {
        pthread_t thread;
        memplan_error *error = NULL;
        assert_int_equal(pthread_create(&thread, NULL, cancel_the_waiter, connection), 0);
        assert_null(attaching ? memplan_attach(connection, "never", options, &error)
                              : memplan_reserve(connection, plan, NULL, options, &error));
        pthread_join(thread, NULL);
        expect_error(&error, MEMPLAN_TIMEOUT, "wait has ended");
    }
    kill_and_wait(holder);
    memplan_region *later = take_turn(connection, MIB, NULL);
    assert_non_null(later);
    assert_true(memplan_release(later, NULL));
}

static void an_evicted_client_can_still_free_its_handles(void **state)
{
    const struct fixture *fixture = *state;
    memplan_connection *victim = memplan_connect(NULL, NULL);
    memplan_region *regions[] = {take_turn(victim, MIB, NULL), publish_one(victim, MIB, "done", 1),
                                 get_or_create_one(victim, MIB, "draft")};
    assert_true(memplan_evict(fixture->connection, (uint64_t)getpid(), NULL, NULL));
    /* A forked child might be reading the published one. */
    await_status(fixture->connection, "used", MIB);
    memplan_error *error = NULL;
    assert_null(take_turn(victim, MIB, &error));
    expect_error(&error, MEMPLAN_DENIED, "evicted");
    assert_false(memplan_publish(regions[2], &error));
    expect_error(&error, MEMPLAN_DENIED, "evicted");
    for (size_t i = 0; i < 3; i++) {
        assert_false(memplan_release(regions[i], &error));
        expect_error(&error, MEMPLAN_DENIED, "evicted");
    }
    await_status(fixture->connection, "used", 0);
    memplan_disconnect(victim);
    await_status(fixture->connection, "clients", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(processes_in_one_slot_need_only_the_largest_plan),
        DAEMON_TEST(threads_take_turns_with_a_connection_each),
        DAEMON_TEST(a_connection_never_waits_for_its_own_turn),
        DAEMON_TEST(the_dead_leave_the_queue_and_pass_their_turn_on),
        DAEMON_TEST(a_wait_runs_out),
        DAEMON_TEST(a_long_group_name_is_refused_and_not_cut),
        DAEMON_TEST(cancelling_ends_the_longest_wait),
        DAEMON_TEST(an_evicted_client_can_still_free_its_handles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
