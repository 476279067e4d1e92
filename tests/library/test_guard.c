/* Guard mode. */
#include "tests/library/turns.h"

#include <pthread.h>

enum {
    THREADS = 4,
    ROUNDS = 200
};

static memplan_connection *guarded(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    assert_true(memplan_guard(connection, NULL));
    return connection;
}

static int write_after_release(bool guard)
{
    pid_t child = fork_child();
    if (child == 0) {
        memplan_connection *connection = memplan_connect(NULL, NULL);
        REQUIRE(!guard || memplan_guard(connection, NULL));
        memplan_region *region = reserve_one(connection, MIB, NULL);
        char *data = memplan_region_data(region);
        REQUIRE(can_write(data) && memplan_release(region, NULL));
        write_and_exit(data);
    }
    return wait_for(child);
}

static void a_use_after_release_faults(void **state)
{
    (void)state;
    assert_int_equal(write_after_release(true), 128 + SIGSEGV);
    assert_int_equal(write_after_release(false), 128 + SIGSEGV);
}

static void a_neighbours_bytes_are_out_of_reach(void **state)
{
    memplan_connection *neighbour = memplan_connect(NULL, NULL);
    memplan_region *before = reserve_one(neighbour, MIB, NULL);
    memplan_region *own = reserve_one(guarded(state), MIB, NULL);
    memplan_region *after = reserve_one(neighbour, MIB, NULL);
    char *data = memplan_region_data(own);
    assert_true(can_write(data) && can_write(data + MIB - 1));
    assert_false(can_read(data - 1) || can_read(data + MIB));
    memplan_release(before, NULL);
    memplan_release(own, NULL);
    memplan_release(after, NULL);
    memplan_disconnect(neighbour);
}

static void a_region_held_twice_closes_with_the_last_hold(void **state)
{
    memplan_connection *connection = guarded(state);
    memplan_region *first = reserve_one(connection, MIB, "shared");
    memplan_region *second = memplan_attach(connection, "shared", NULL, NULL);
    memplan_release(reserve_one(connection, 0, NULL), NULL);
    char *data = memplan_region_data(second);
    memplan_release(first, NULL);
    assert_true(can_write(data));
    memplan_release(second, NULL);
    assert_false(can_read(data));
}

static void a_released_published_regions_address_is_not_reused(void **state)
{
    memplan_connection *connection = guarded(state);
    memplan_region *region = publish_one(connection, MIB, "old", 1);
    char *data = memplan_region_data(region);
    assert_true(can_read(data));
    assert_false(can_write(data) || can_read(data - 1) || can_read(data + MIB));
    memplan_release(region, NULL);
    await_status(connection, "used", 0);
    region = publish_one(connection, MIB, "new", 2);
    assert_false(can_read(data));
    memplan_release(region, NULL);
}

static void it_cannot_be_set_late(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_release(reserve_one(connection, MIB, NULL), NULL);
    memplan_error *error = NULL;
    assert_false(memplan_guard(connection, &error));
    expect_error(&error, MEMPLAN_INVALID, "before");
}

static void *reserve_and_write(void *connection)
{
    AUTO_PLAN plan = solve_one(connection, 4096);
    for (int round = 0; round < ROUNDS; round++) {
        memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
        REQUIRE(can_write(memplan_region_data(region)) && memplan_release(region, NULL));
    }
    return NULL;
}

static void a_release_never_closes_the_next_holders_bytes(void **state)
{
    memplan_connection *connection = guarded(state);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, reserve_and_write, connection), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_use_after_release_faults),
        DAEMON_TEST(a_neighbours_bytes_are_out_of_reach),
        DAEMON_TEST(a_region_held_twice_closes_with_the_last_hold),
        DAEMON_TEST(a_released_published_regions_address_is_not_reused),
        DAEMON_TEST(it_cannot_be_set_late),
        DAEMON_TEST(a_release_never_closes_the_next_holders_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
