/* Plans, regions and tables within one process. */
#include "tests/support/harness.h"

#include <string.h>
#include <unistd.h>

static memplan_problem *three_in_two(void)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "input", 4096, 0, 2);
    memplan_problem_add_buffer(problem, "größe", 8192, 1, 3);
    assert_int_equal(memplan_problem_add_buffer(problem, NULL, 4096, 2, 4), 2);
    return problem;
}

static void assert_is_three_in_two(const memplan_plan *plan)
{
    assert_int_equal(memplan_plan_buffer_count(plan), 3);
    assert_int_equal(memplan_plan_peak(plan), 12288);
    assert_int_equal(memplan_plan_bound(plan), 12288);
    assert_true(memplan_plan_is_optimal(plan));
    assert_int_equal(memplan_plan_find(plan, "größe"), 1);
    assert_int_equal(memplan_plan_find(plan, "absent"), MEMPLAN_NO_INDEX);
    assert_string_equal(memplan_plan_id(plan, 2), "2");
    assert_int_equal(memplan_plan_size(plan, 1), 8192);
    assert_int_equal(memplan_plan_lower(plan, 1), 1);
    assert_int_equal(memplan_plan_upper(plan, 1), 3);
    assert_int_equal(memplan_plan_offset(plan, 0), memplan_plan_offset(plan, 2));
    assert_int_equal(memplan_plan_offset(plan, 3), MEMPLAN_NONE);
    assert_null(memplan_plan_id(plan, 3));
}

static void a_region_outlives_its_problem_plan_and_connection(void **state)
{
    const struct fixture *fixture = *state;
    memplan_connection *connection = memplan_connect(NULL, NULL);
    memplan_problem *problem = three_in_two();
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_problem_free(problem);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    memplan_plan_free(plan);
    memplan_disconnect(connection);

    assert_is_three_in_two(memplan_region_plan(region));
    char *data = memplan_region_data(region);
    memset(data, 1, memplan_region_size(region));
    assert_ptr_equal(memplan_region_find(region, "größe"),
                     data + memplan_plan_offset(memplan_region_plan(region), 1));
    assert_null(memplan_region_find(region, "absent"));
    assert_null(memplan_region_at(region, 3));
    assert_int_equal(status_of(fixture->connection, "used"), memplan_region_size(region));
    assert_true(memplan_release(region, NULL));
    assert_int_equal(status_of(fixture->connection, "used"), 0);
    await_status(fixture->connection, "clients", 0);
}

static void an_attached_plan_is_whole_and_reservable_on_its_daemon(void **state)
{
    const struct fixture *fixture = *state;
    memplan_problem *problem = three_in_two();
    memplan_plan *plan = memplan_solve(fixture->connection, problem, NULL, NULL);
    memplan_region *original = memplan_reserve(fixture->connection, plan, "model", NULL, NULL);
    memplan_region *attached = memplan_attach(fixture->connection, "model", NULL, NULL);
    const memplan_plan *shared = memplan_region_plan(attached);
    assert_is_three_in_two(shared);
    assert_string_equal(memplan_plan_strategy(shared), memplan_plan_strategy(plan));
    assert_ptr_equal(memplan_region_data(attached), memplan_region_data(original));

    memplan_region *twin = memplan_reserve(fixture->connection, shared, NULL, NULL, NULL);
    assert_non_null(twin);
    assert_ptr_not_equal(memplan_region_data(twin), memplan_region_data(original));

    memplan_error *error = NULL;
    memplan_connection *other = memplan_connect_private(NULL, NULL);
    assert_null(memplan_reserve(other, shared, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "attached");

    memplan_disconnect(other);
    assert_true(memplan_release(original, NULL) && memplan_release(attached, NULL));
    assert_is_three_in_two(memplan_region_plan(twin));
    assert_true(memplan_release(twin, NULL));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

static void an_unknown_plan_is_resent_with_its_gaps_and_alignment(void **state)
{
    const struct fixture *fixture = *state;
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "resting", 4096, 0, 9);
    memplan_problem_add_gap(problem, 0, 3, 6);
    memplan_problem_set_offset(problem, 0, 0);
    memplan_problem_add_buffer(problem, "visitor", 4096, 3, 6);
    memplan_problem_set_offset(problem, 1, 0);
    memplan_problem_set_alignment(problem, 1, 2 * MIB);
    memplan_connection *elsewhere = memplan_connect_private(NULL, NULL);
    memplan_plan *plan = memplan_verify(elsewhere, problem, NULL, NULL);
    memplan_disconnect(elsewhere);
    assert_string_equal(memplan_plan_strategy(plan), "given");

    memplan_region *in_the_way = reserve_one(fixture->connection, 1, NULL);
    memplan_region *region = memplan_reserve(fixture->connection, plan, NULL, NULL, NULL);
    assert_non_null(region);
    assert_int_equal((uintptr_t)memplan_region_find(region, "visitor") % (2 * MIB), 0);
    assert_true(memplan_release(region, NULL) && memplan_release(in_the_way, NULL));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

static void a_kept_region_is_listed_until_removed(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_options *options = memplan_options_new();
    memplan_options_set_keep(options, true);
    memplan_plan *plan = solve_one(connection, MIB);
    assert_true(memplan_release(memplan_reserve(connection, plan, "kept", options, NULL), NULL));

    memplan_table *regions = memplan_list_regions(connection, NULL);
    assert_int_equal(memplan_table_rows(regions), 1);
    assert_string_equal(memplan_table_text(regions, 0, "name"), "kept");
    assert_int_equal(memplan_table_number(regions, 0, "size"), MIB);
    assert_int_equal(memplan_table_number(regions, 0, "kept"), 1);
    assert_int_equal(memplan_table_number(regions, 0, "name"), MEMPLAN_NONE);
    assert_int_equal(memplan_table_number(regions, 1, "size"), MEMPLAN_NONE);
    assert_null(memplan_table_text(regions, 0, "size"));
    memplan_table *clients = memplan_list_clients(connection, NULL);
    assert_int_equal(memplan_table_number(clients, 0, "pid"), getpid());

    memplan_error *error = NULL;
    assert_null(memplan_reserve(connection, plan, "kept", NULL, &error));
    expect_error(&error, MEMPLAN_EXISTS, "kept");
    assert_true(memplan_remove(connection, "kept", NULL));
    assert_false(memplan_remove(connection, "kept", &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "kept");
    assert_int_equal(status_of(connection, "used"), 0);
    memplan_table_free(clients);
    memplan_table_free(regions);
    memplan_plan_free(plan);
    memplan_options_free(options);
}

static void solving_heeds_the_options(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_problem *problem = three_in_two();
    memplan_options *options = memplan_options_new();
    memplan_options_set_strategy(options, "basic");
    memplan_options_set_threads(options, 1);
    memplan_options_set_time_limit(options, 60000);
    memplan_plan *plan = memplan_solve(connection, problem, options, NULL);
    assert_non_null(plan);
    assert_string_equal(memplan_plan_strategy(plan), "basic");

    memplan_error *error = NULL;
    memplan_options_set_strategy(options, NULL);
    memplan_options_set_capacity(options, 12287);
    assert_null(memplan_solve(connection, problem, options, &error));
    expect_error(&error, MEMPLAN_NO_FIT, "");
    memplan_plan_free(plan);
    memplan_options_free(options);
    memplan_problem_free(problem);
}

static void an_empty_problem_has_an_empty_region(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_problem *problem = memplan_problem_new();
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    assert_non_null(region);
    assert_int_equal(memplan_region_size(region), 0);
    assert_null(memplan_region_find(region, "0"));
    assert_true(memplan_release(region, NULL));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(a_region_outlives_its_problem_plan_and_connection),
        DAEMON_TEST(an_attached_plan_is_whole_and_reservable_on_its_daemon),
        DAEMON_TEST(an_unknown_plan_is_resent_with_its_gaps_and_alignment),
        DAEMON_TEST(a_kept_region_is_listed_until_removed),
        DAEMON_TEST(solving_heeds_the_options),
        DAEMON_TEST(an_empty_problem_has_an_empty_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
