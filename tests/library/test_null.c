/* Every call, given NULL for its handle, does what memplan.h says. */
#include "tests/support/harness.h"

static memplan_error *error;

#define FAILS_ON(call, argument)                                    \
    do {                                                            \
        assert_false(call);                                         \
        expect_error(&error, MEMPLAN_INVALID, argument " is NULL"); \
    } while (0)

static void calls_that_take_an_error_fail(void **state)
{
    (void)state;
    FAILS_ON(memplan_guard(NULL, &error), "connection");
    FAILS_ON(memplan_use_arena(NULL, "name", &error), "connection");
    FAILS_ON(memplan_solve(NULL, NULL, NULL, &error), "connection");
    FAILS_ON(memplan_verify(NULL, NULL, NULL, &error), "connection");
    FAILS_ON(memplan_verify_offsets(NULL, NULL, NULL, 0, (memplan_indexes){0}, NULL, &error),
             "connection");
    FAILS_ON(memplan_verify_pools(NULL, NULL, NULL, NULL, 0, (memplan_indexes){0}, NULL, &error),
             "connection");
    FAILS_ON(memplan_attach(NULL, "name", NULL, &error), "connection");
    FAILS_ON(memplan_request_attach(NULL, "name", NULL, &error), "connection");
    FAILS_ON(memplan_remove(NULL, "name", &error), "connection");
    FAILS_ON(memplan_remove_if(NULL, "name", 1, &error), "connection");
    FAILS_ON(memplan_share_content(NULL, NULL, 0, "label", NULL, &error), "connection");
    assert_true(memplan_unshare(NULL, &error) && memplan_unshare_discard(NULL, &error));
    assert_int_equal(memplan_share_size(NULL), 0);
    FAILS_ON(memplan_status(NULL, &error), "connection");
    FAILS_ON(memplan_list_regions(NULL, &error), "connection");
    FAILS_ON(memplan_list_holds(NULL, &error), "connection");
    FAILS_ON(memplan_list_clients(NULL, &error), "connection");
    FAILS_ON(memplan_trim(NULL, NULL, &error), "connection");
    FAILS_ON(memplan_evict(NULL, 1, NULL, &error), "connection");
    FAILS_ON(memplan_request_finish(NULL, &error), "request");
}

static void calls_on_regions_buffers_and_runs_fail(void **state)
{
    (void)state;
    FAILS_ON(memplan_publish(NULL, &error), "region");
    FAILS_ON(memplan_copy_on_write(NULL, &error), "region");
    FAILS_ON(memplan_plan_load(NULL, 1, &error), "saved plan");
    FAILS_ON(memplan_plan_save(NULL, NULL, 0, &error), "plan");
    FAILS_ON(memplan_buffer_at(NULL, 0, &error), "region");
    FAILS_ON(memplan_buffer_find(NULL, "id", &error), "region");
    FAILS_ON(memplan_buffer_wrap(NULL, 1, &error), "memory to wrap");
    FAILS_ON(memplan_buffer_view(NULL, 0, 0, &error), "buffer");
    FAILS_ON(memplan_buffer_fill(NULL, 0, &error), "buffer");
    FAILS_ON(memplan_buffer_lock(NULL, &error), "buffer");
    FAILS_ON(memplan_buffer_unlock(NULL, &error), "buffer");
    FAILS_ON(memplan_join(NULL, &error), "region");
    FAILS_ON(memplan_reset_runs(NULL, &error), "region");
    FAILS_ON(memplan_start_run(NULL, 0, &error), "participant");
    FAILS_ON(memplan_await_run(NULL, 0, MEMPLAN_NONE, &error), "participant");
    FAILS_ON(memplan_begin_op(NULL, 0, 0, MEMPLAN_NONE, &error), "participant");
    FAILS_ON(memplan_end_op(NULL, 0, NULL, NULL, &error), "participant");
    MEMPLAN_SCOPED_LOCK(data, NULL, &error);
    FAILS_ON(data, "buffer");
}

static void one_missing_argument_among_good_ones_is_named(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_plan *plan = solve_one(connection, 1);
    FAILS_ON(memplan_reserve(NULL, plan, NULL, NULL, &error), "connection");
    FAILS_ON(memplan_get_or_create(NULL, plan, "name", NULL, &error), "connection");
    FAILS_ON(memplan_request_reserve(NULL, plan, NULL, NULL, &error), "connection");
    FAILS_ON(memplan_request_get_or_create(NULL, plan, "name", NULL, &error), "connection");
    FAILS_ON(memplan_solve(connection, NULL, NULL, &error), "problem");
    FAILS_ON(memplan_verify(connection, NULL, NULL, &error), "problem");
    memplan_indexes listed = {0}, lost = {NULL, 1};
    FAILS_ON(memplan_verify_offsets(connection, NULL, NULL, 0, listed, NULL, &error), "problem");
    FAILS_ON(memplan_verify_offsets(connection, NULL, NULL, 1, listed, NULL, &error), "offsets");
    FAILS_ON(memplan_verify_offsets(connection, NULL, NULL, 0, lost, NULL, &error), "sequence");
    FAILS_ON(memplan_reserve(connection, NULL, NULL, NULL, &error), "plan");
    FAILS_ON(memplan_get_or_create(connection, NULL, "name", NULL, &error), "plan");
    FAILS_ON(memplan_request_reserve(connection, NULL, NULL, NULL, &error), "plan");
    FAILS_ON(memplan_request_get_or_create(connection, NULL, "name", NULL, &error), "plan");
    FAILS_ON(memplan_attach(connection, NULL, NULL, &error), "name");
    FAILS_ON(memplan_get_or_create(connection, plan, NULL, NULL, &error), "name");
    FAILS_ON(memplan_request_attach(connection, NULL, NULL, &error), "name");
    FAILS_ON(memplan_request_get_or_create(connection, plan, NULL, NULL, &error), "name");
    FAILS_ON(memplan_remove(connection, NULL, &error), "name");
    FAILS_ON(memplan_use_arena(connection, NULL, &error), "name");

    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    memplan_table *table = memplan_status(connection, NULL);
    assert_true(region && table);
    FAILS_ON(memplan_buffer_find(region, NULL, &error), "id");
    assert_null(memplan_region_find(region, NULL));
    assert_int_equal(memplan_plan_find(plan, NULL), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_find_op(plan, NULL), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_table_number(table, 0, NULL), MEMPLAN_NONE);
    assert_null(memplan_table_text(table, 0, NULL));
    memplan_table_free(table);
    memplan_release(region, NULL);
    memplan_plan_free(plan);
}

static void destructors_succeed(void **state)
{
    (void)state;
    memplan_buffer_free(NULL);
    memplan_disconnect(NULL);
    memplan_error_free(NULL);
    memplan_options_free(NULL);
    memplan_plan_free(NULL);
    memplan_problem_free(NULL);
    memplan_request_cancel(NULL);
    memplan_table_free(NULL);
    assert_true(memplan_release(NULL, &error));
    assert_true(memplan_release_promptly(NULL, &error));
    assert_true(memplan_leave(NULL, &error));
    assert_null(error);
}

static void nothing_has_pools(void **state)
{
    (void)state;
    assert_int_equal(memplan_problem_add_pool(NULL, "sram", 1), MEMPLAN_NO_INDEX);
    memplan_problem_set_pool(NULL, 0, "sram");
    memplan_problem_set_accesses(NULL, 0, 1);
    assert_int_equal(memplan_plan_pool_count(NULL), 0);
    assert_null(memplan_plan_pool_name(NULL, 0));
    assert_int_equal(memplan_plan_pool_capacity(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_pool_peak(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_pool_traffic(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_accesses(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_pool_of(NULL, 0), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_spill(NULL), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_spill_bound(NULL), MEMPLAN_NONE);
}

static void changes_do_nothing(void **state)
{
    (void)state;
    memplan_cancel(NULL);
    memplan_set_checking(NULL, true);
    memplan_error_set(NULL, MEMPLAN_BUSY, "message");

    memplan_options_set_capacity(NULL, 1);
    memplan_options_set_draft(NULL, true);
    memplan_options_set_group(NULL, "group", 1);
    memplan_options_set_keep(NULL, true);
    memplan_options_set_identity(NULL, 1);
    memplan_options_set_patient(NULL, true);
    memplan_options_set_progress(NULL, NULL, NULL);
    memplan_options_set_strategy(NULL, "auto");
    memplan_options_set_threads(NULL, 1);
    memplan_options_set_time_limit(NULL, 1);
    memplan_options_set_wait(NULL, 1);
    memplan_options_set_zero(NULL, true);

    memplan_problem_add_after(NULL, 0, "id");
    memplan_problem_add_chain(NULL, (const char *[]){"id"}, 1);
    memplan_problem_add_gap(NULL, 0, 0, 1);
    memplan_problem_add_window(NULL, 0, 0, 1, 0, 1);
    memplan_problem_add_overlap(NULL, 0, "id", "id", 1);
    memplan_problem_add_in_place(NULL, 0, "id", "id");
    memplan_problem_add_input(NULL, 0, "id");
    memplan_problem_add_output(NULL, 0, "id");
    memplan_problem_add_shape_input(NULL, 0, "id");
    memplan_problem_add_workspace(NULL, 0, 1);
    memplan_problem_set_alignment(NULL, 0, 1);
    memplan_problem_set_default_alignment(NULL, 1);
    memplan_problem_set_offset(NULL, 0, 0);
    memplan_problem_set_element_size(NULL, 0, 4);
    memplan_problem_set_workspace_element_size(NULL, 0, 4);
    memplan_problem_set_op_type(NULL, 0, "type");
    memplan_problem_set_order(NULL, MEMPLAN_ORDER_ANY);
    memplan_problem_set_stream(NULL, 0, 0);
    memplan_problem_set_view(NULL, 0, "id", 0);
    assert_int_equal(memplan_problem_add_buffer(NULL, "id", 1, 0, 1), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_problem_add_op(NULL, "id"), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_problem_add_tensor(NULL, "id", 1, MEMPLAN_KIND_INPUT),
                     MEMPLAN_NO_INDEX);
}

static void a_missing_plan_has_nothing(void **state)
{
    (void)state;
    assert_null(memplan_plan_copy(NULL));
    assert_null(memplan_plan_strategy(NULL));
    assert_null(memplan_plan_id(NULL, 0));
    assert_null(memplan_plan_op_id(NULL, 0));
    assert_false(memplan_plan_is_optimal(NULL));
    assert_false(memplan_plan_is_graph(NULL));
    assert_int_equal(memplan_plan_order(NULL), MEMPLAN_ORDER_LISTED);

    assert_int_equal(memplan_plan_peak(NULL), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_bound(NULL), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_size(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_offset(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_lower(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_upper(NULL, 0), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_overlay(NULL, 1, 1, 0, 0), MEMPLAN_NONE);

    assert_int_equal(memplan_plan_find(NULL, "id"), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_find_op(NULL, "id"), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_base(NULL, 0), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_heir(NULL, 0), MEMPLAN_NO_INDEX);

    assert_int_equal(memplan_plan_buffer_count(NULL), 0);
    assert_int_equal(memplan_plan_op_count(NULL), 0);
    assert_int_equal(memplan_plan_references(NULL, 0), 0);
    assert_int_equal(memplan_plan_sequence(NULL).count, 0);
    assert_int_equal(memplan_plan_inputs(NULL, 0).count, 0);
    assert_int_equal(memplan_plan_outputs(NULL, 0).count, 0);
    assert_int_equal(memplan_plan_workspaces(NULL, 0).count, 0);
    assert_int_equal(memplan_plan_predecessors(NULL, 0).count, 0);
    assert_int_equal(memplan_plan_last_ops(NULL, 0).count, 0);
}

static void other_missing_handles_have_nothing(void **state)
{
    (void)state;
    assert_int_equal(memplan_error_code(NULL), MEMPLAN_OK);
    assert_string_equal(memplan_error_message(NULL), "");
    assert_int_equal(memplan_error_buffer(NULL), MEMPLAN_NO_INDEX);

    assert_null(memplan_region_plan(NULL));
    assert_null(memplan_region_data(NULL));
    assert_null(memplan_region_at(NULL, 0));
    assert_null(memplan_region_find(NULL, "id"));
    assert_false(memplan_region_is_published(NULL));
    assert_int_equal(memplan_region_size(NULL), 0);
    assert_true(memplan_region_identity(NULL) == MEMPLAN_NONE);

    assert_int_equal(memplan_request_descriptor(NULL), -1);
    assert_true(memplan_request_ready(NULL));
    assert_int_equal(memplan_next_run(NULL), 0);

    assert_int_equal(memplan_buffer_size(NULL), 0);
    assert_false(memplan_buffer_is_read_only(NULL));
    assert_false(memplan_buffer_belongs_to(NULL, NULL));

    assert_int_equal(memplan_table_rows(NULL), 0);
    assert_int_equal(memplan_table_number(NULL, 0, "used"), MEMPLAN_NONE);
    assert_null(memplan_table_text(NULL, 0, "name"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_take_an_error_fail),
        cmocka_unit_test(calls_on_regions_buffers_and_runs_fail),
        DAEMON_TEST(one_missing_argument_among_good_ones_is_named),
        cmocka_unit_test(destructors_succeed),
        cmocka_unit_test(changes_do_nothing),
        cmocka_unit_test(nothing_has_pools),
        cmocka_unit_test(a_missing_plan_has_nothing),
        cmocka_unit_test(other_missing_handles_have_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
