/* Buffer handles, and the calls that take memory back. */
#include "tests/support/harness.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

static memplan_connection *connection_of(void **state)
{
    return ((const struct fixture *)*state)->connection;
}

static void locks_are_counted_and_refuse_a_release(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve_one(connection_of(state), MIB, NULL);
    memplan_buffer *buffer = memplan_buffer_find(region, "data", NULL);
    assert_int_equal(memplan_buffer_size(buffer), MIB);
    for (int i = 0; i < 2; i++)
        assert_ptr_equal(memplan_buffer_lock(buffer, NULL), memplan_region_at(region, 0));
    for (int i = 0; i < 2; i++) {
        assert_false(memplan_release(region, &error));
        expect_error(&error, MEMPLAN_BUSY, "unlock");
        assert_true(memplan_buffer_unlock(buffer, NULL));
    }
    assert_false(memplan_buffer_unlock(buffer, &error));
    expect_error(&error, MEMPLAN_INVALID, "not locked");

    assert_non_null(memplan_buffer_lock(buffer, NULL));
    memplan_buffer_free(buffer);
    assert_true(memplan_release(region, NULL));
    assert_int_equal(status_of(connection_of(state), "used"), 0);
}

static void a_scoped_lock_ends_with_its_scope(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve_one(connection_of(state), 64, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    {
        MEMPLAN_SCOPED_LOCK(data, buffer, NULL);
        MEMPLAN_SCOPED_LOCK(nothing, NULL, &error);
        assert_ptr_equal(data, memplan_region_at(region, 0));
        assert_null(nothing);
        expect_error(&error, MEMPLAN_INVALID, "NULL");
        assert_false(memplan_release(region, NULL));
    }
    assert_true(memplan_release(region, NULL));
    memplan_buffer_free(buffer);
}

static void a_view_keeps_its_bytes_from_everyone_else(void **state)
{
    memplan_connection *connection = connection_of(state);
    memplan_region *region = reserve_one(connection, MIB, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    memplan_buffer *view = memplan_buffer_view(buffer, 100, 4, NULL);
    assert_true(memplan_buffer_fill(buffer, 'a', NULL));
    memplan_buffer_free(buffer);
    assert_true(memplan_release(region, NULL));
    assert_int_equal(status_of(connection, "used"), MIB);

    memplan_region *next = reserve_one(connection, MIB, NULL);
    memset(memplan_region_data(next), 'b', MIB);
    assert_memory_equal(memplan_buffer_lock(view, NULL), "aaaa", 4);
    assert_true(memplan_release(next, NULL));
    memplan_buffer_free(view);
    assert_int_equal(status_of(connection, "used"), 0);
}

static void views_nest_within_bounds(void **state)
{
    (void)state;
    memplan_error *error = NULL;
    char own[] = "0123456789";
    memplan_buffer *whole = memplan_buffer_wrap(own, 10, NULL);
    memplan_buffer *middle = memplan_buffer_view(whole, 2, 6, NULL);
    memplan_buffer *inner = memplan_buffer_view(middle, 4, 2, NULL);
    memplan_buffer *empty = memplan_buffer_view(middle, 6, 0, NULL);
    const uint64_t outside[][2] = {{0, 7}, {7, 0}, {5, 2}, {2, UINT64_MAX}, {UINT64_MAX, 2}};
    for (size_t i = 0; i < sizeof outside / sizeof *outside; i++) {
        assert_null(memplan_buffer_view(middle, outside[i][0], outside[i][1], &error));
        expect_error(&error, MEMPLAN_INVALID, "which has 6");
    }
    memplan_buffer_free(whole);
    memplan_buffer_free(middle);
    assert_true(memplan_buffer_fill(inner, '.', NULL));
    assert_true(memplan_buffer_fill(empty, '!', NULL));
    memplan_buffer_free(inner);
    memplan_buffer_free(empty);
    assert_string_equal(own, "012345..89");
}

static void a_handle_knows_its_connection(void **state)
{
    memplan_connection *mine = connection_of(state), *other = memplan_connect(NULL, NULL);
    memplan_region *region = reserve_one(mine, 64, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    memplan_buffer *view = memplan_buffer_view(buffer, 1, 1, NULL);
    char own[8] = "";
    memplan_buffer *wrapped = memplan_buffer_wrap(own, sizeof own, NULL);
    assert_true(memplan_buffer_belongs_to(view, mine));
    assert_false(memplan_buffer_belongs_to(view, other));
    assert_false(memplan_buffer_belongs_to(wrapped, mine));
    assert_false(memplan_buffer_belongs_to(wrapped, NULL));
    assert_int_equal(status_of(mine, "used"), memplan_region_size(region));
    memplan_buffer_free(wrapped);
    memplan_buffer_free(view);
    memplan_buffer_free(buffer);
    memplan_release(region, NULL);
    memplan_disconnect(other);
}

static void a_buffer_that_has_no_bytes_there_is_named(void **state)
{
    memplan_error *error = NULL;
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_tensor(problem, "weights", 64, MEMPLAN_KIND_EXTERNAL);
    memplan_problem_add_tensor(problem, "out", 64, MEMPLAN_KIND_OUTPUT);
    size_t op = memplan_problem_add_op(problem, "op");
    memplan_problem_add_input(problem, op, "weights");
    memplan_problem_add_output(problem, op, "out");
    memplan_plan *plan = memplan_solve(connection_of(state), problem, NULL, NULL);
    memplan_region *region = memplan_reserve(connection_of(state), plan, NULL, NULL, NULL);

    assert_null(memplan_buffer_find(region, "weights", &error));
    expect_error(&error, MEMPLAN_INVALID, "\"weights\" is external");
    assert_null(memplan_buffer_find(region, "absent", &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "\"absent\"");
    assert_null(memplan_buffer_at(region, 2, &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "no buffer 2");
    assert_false(memplan_buffer_fill(memplan_buffer_wrap(NULL, 1, &error), 0, &error));
    expect_error(&error, MEMPLAN_INVALID, "memory to wrap");
    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

static void a_published_buffer_cannot_be_filled(void **state)
{
    memplan_error *error = NULL;
    memplan_plan *plan = solve_one(connection_of(state), 4);
    memplan_region *region = memplan_get_or_create(connection_of(state), plan, "w", NULL, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    assert_true(memplan_buffer_fill(buffer, 'w', NULL));
    assert_true(memplan_publish(region, NULL));
    assert_true(memplan_buffer_is_read_only(buffer));
    assert_false(memplan_buffer_fill(buffer, 0, &error));
    expect_error(&error, MEMPLAN_DENIED, "read-only");
    assert_true(memplan_release(region, NULL));

    pid_t child = fork_child();
    if (child == 0) {
        const void *inherited = memplan_buffer_lock(buffer, NULL);
        REQUIRE(inherited && memcmp(inherited, "wwww", 4) == 0);
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    memplan_buffer_free(buffer);
    memplan_plan_free(plan);
}

static void a_forked_child_gets_no_pointer(void **state)
{
    memplan_region *region = reserve_one(connection_of(state), MIB, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    memplan_release(region, NULL);
    pid_t child = fork_child();
    if (child == 0) {
        memplan_error *error = NULL;
        REQUIRE(!memplan_buffer_fill(buffer, 0, &error));
        REQUIRE(memplan_error_code(error) == MEMPLAN_UNAVAILABLE);
        memplan_buffer_free(buffer);
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    assert_int_equal(status_of(connection_of(state), "used"), MIB);
    memplan_buffer_free(buffer);
}

/* Returns NULL on failure. */
static void *lock_and_view(void *buffer)
{
    for (int i = 0; i < 20000; i++) {
        memplan_buffer *view = memplan_buffer_view(buffer, 1, 1, NULL);
        bool passed = memplan_buffer_lock(buffer, NULL) && memplan_buffer_lock(view, NULL) &&
                      memplan_buffer_unlock(buffer, NULL);
        memplan_buffer_free(view);
        if (!passed)
            return NULL;
    }
    return buffer;
}

static void threads_share_a_handle(void **state)
{
    memplan_region *region = reserve_one(connection_of(state), 64, NULL);
    memplan_buffer *buffer = memplan_buffer_at(region, 0, NULL);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, lock_and_view, buffer), 0);
    for (size_t i = 0; i < 4; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_true(memplan_release(region, NULL));
    memplan_buffer_free(buffer);
    assert_int_equal(status_of(connection_of(state), "used"), 0);
}

static void holds_are_listed_and_memory_is_taken_back(void **state)
{
    memplan_connection *connection = connection_of(state);
    uint64_t count;
    memplan_release(reserve_one(connection, MIB, NULL), NULL);
    assert_true(memplan_trim(connection, &count, NULL));
    assert_int_equal(count, MIB);
    assert_true(memplan_trim(connection, NULL, NULL));

    memplan_region *region = reserve_one(connection, MIB, NULL);
    memplan_table *holds = memplan_list_holds(connection, NULL);
    assert_int_equal(memplan_table_rows(holds), 1);
    assert_int_equal(memplan_table_number(holds, 0, "pid"), getpid());
    memplan_table_free(holds);
    assert_true(memplan_evict(connection, (uint64_t)getpid(), &count, NULL));
    assert_int_equal(count, 1);
    await_status(connection, "used", 0);
    memplan_release(region, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(locks_are_counted_and_refuse_a_release),
        DAEMON_TEST(a_scoped_lock_ends_with_its_scope),
        DAEMON_TEST(a_view_keeps_its_bytes_from_everyone_else),
        cmocka_unit_test(views_nest_within_bounds),
        DAEMON_TEST(a_handle_knows_its_connection),
        DAEMON_TEST(a_buffer_that_has_no_bytes_there_is_named),
        DAEMON_TEST(a_published_buffer_cannot_be_filled),
        DAEMON_TEST(a_forked_child_gets_no_pointer),
        DAEMON_TEST(threads_share_a_handle),
        DAEMON_TEST(holds_are_listed_and_memory_is_taken_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
