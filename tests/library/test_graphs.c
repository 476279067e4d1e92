/* Building graphs, and what their plans tell. */
#include "tests/support/harness.h"

enum {
    X,
    A,
    VIEW,
    B,
    C,
    Y,
    WORKSPACE
};
enum {
    MAKE,
    LEFT,
    RIGHT,
    JOIN
};

/* A diamond. The ops come before the tensors, and their lists are filled out of turn. */
static memplan_problem *diamond(memplan_order order)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_set_order(problem, order);
    memplan_problem_add_op(problem, "make");
    memplan_problem_add_op(problem, "left");
    memplan_problem_add_op(problem, "right");
    assert_int_equal(memplan_problem_add_op(problem, "join"), JOIN);
    memplan_problem_add_input(problem, JOIN, "b");
    memplan_problem_add_output(problem, MAKE, "a");
    memplan_problem_add_in_place(problem, JOIN, "y", "b");
    memplan_problem_add_input(problem, LEFT, "a");
    memplan_problem_add_output(problem, JOIN, "y");
    memplan_problem_add_input(problem, RIGHT, "view");
    memplan_problem_add_after(problem, RIGHT, "make");
    memplan_problem_set_stream(problem, RIGHT, 1);
    memplan_problem_add_input(problem, MAKE, "x");
    memplan_problem_add_output(problem, RIGHT, "c");
    memplan_problem_add_output(problem, LEFT, "b");
    memplan_problem_add_input(problem, JOIN, "c");
    memplan_problem_add_shape_input(problem, JOIN, "a");
    memplan_problem_add_workspace(problem, LEFT, 64);

    memplan_problem_add_tensor(problem, "x", 5000, MEMPLAN_KIND_EXTERNAL);
    memplan_problem_add_tensor(problem, "a", 128, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(problem, "view", 8, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(problem, "b", 1024, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(problem, "c", 64, MEMPLAN_KIND_TEMPORARY);
    assert_int_equal(memplan_problem_add_tensor(problem, "y", 1024, MEMPLAN_KIND_OUTPUT), Y);
    memplan_problem_set_view(problem, VIEW, "a", 3);
    return problem;
}

/* Frees the problem. */
static memplan_plan *solve(void **state, memplan_problem *problem)
{
    const struct fixture *fixture = *state;
    memplan_error *error = NULL;
    memplan_plan *plan = memplan_solve(fixture->connection, problem, NULL, &error);
    assert_string_equal(memplan_error_message(error), "");
    memplan_problem_free(problem);
    return plan;
}

static unsigned as_bits(memplan_indexes indexes)
{
    unsigned bits = 0;
    for (size_t i = 0; i < indexes.count; i++)
        bits |= 1U << indexes.items[i];
    return bits;
}

static void assert_is_diamond_on_streams(const memplan_plan *plan)
{
    assert_true(memplan_plan_is_graph(plan));
    assert_int_equal(memplan_plan_order(plan), MEMPLAN_ORDER_STREAMS);
    assert_int_equal(memplan_plan_peak(plan), 128 + 1024 + 64 + 64);
    assert_int_equal(memplan_plan_find(plan, "left/workspace0"), WORKSPACE);
    assert_int_equal(memplan_plan_find_op(plan, "right"), RIGHT);
    assert_int_equal(memplan_plan_find_op(plan, "a"), MEMPLAN_NO_INDEX);
    assert_string_equal(memplan_plan_op_id(plan, JOIN), "join");
    assert_null(memplan_plan_op_id(plan, JOIN + 1));
    assert_int_equal(memplan_plan_op_count(plan), 4);

    assert_int_equal(memplan_plan_inputs(plan, JOIN).count, 2);
    assert_int_equal(memplan_plan_inputs(plan, JOIN).items[0], B);
    assert_int_equal(memplan_plan_inputs(plan, JOIN).items[1], C);
    assert_int_equal(memplan_plan_inputs(plan, JOIN + 1).count, 0);
    assert_int_equal(as_bits(memplan_plan_outputs(plan, RIGHT)), 1U << C);
    assert_int_equal(as_bits(memplan_plan_workspaces(plan, LEFT)), 1U << WORKSPACE);
    assert_int_equal(as_bits(memplan_plan_predecessors(plan, RIGHT)), 1U << MAKE);
    assert_int_equal(as_bits(memplan_plan_last_ops(plan, A)), 1U << LEFT | 1U << RIGHT);
    assert_int_equal(memplan_plan_references(plan, VIEW), 2);
    assert_int_equal(memplan_plan_last_ops(plan, Y).count, 0);
    assert_int_equal(memplan_plan_references(plan, Y), 1);

    assert_int_equal(memplan_plan_offset(plan, X), MEMPLAN_NONE);
    assert_int_equal(memplan_plan_offset(plan, VIEW), memplan_plan_offset(plan, A) + 3);
    assert_int_equal(memplan_plan_base(plan, VIEW), A);
    assert_int_equal(memplan_plan_heir(plan, B), Y);
    assert_int_equal(memplan_plan_heir(plan, C), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_overlay(plan, 1, 1, 0, 0), MEMPLAN_NONE);
}

static void solving_and_attaching_give_the_same_analysis(void **state)
{
    const struct fixture *fixture = *state;
    memplan_plan *plan = solve(state, diamond(MEMPLAN_ORDER_STREAMS));
    assert_is_diamond_on_streams(plan);
    memplan_region *reserved = memplan_reserve(fixture->connection, plan, "net", NULL, NULL);
    memplan_region *attached = memplan_attach(fixture->connection, "net", NULL, NULL);
    assert_is_diamond_on_streams(memplan_region_plan(attached));
    assert_null(memplan_region_find(attached, "x"));
    assert_ptr_equal(memplan_region_at(attached, VIEW), (char *)memplan_region_at(reserved, A) + 3);
    memplan_release(attached, NULL);
    memplan_release(reserved, NULL);
    memplan_plan_free(plan);
}

/* Listed, both large tensors are live together; the best order finishes with one first. */
static memplan_problem *branches(memplan_order order)
{
    static const char *const ids[] = {"a", "b"};
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_set_order(problem, order);
    for (size_t i = 0; i < 2; i++) {
        memplan_problem_add_tensor(problem, ids[i], 4096, MEMPLAN_KIND_TEMPORARY);
        memplan_problem_add_output(problem, memplan_problem_add_op(problem, NULL), ids[i]);
    }
    for (size_t i = 0; i < 2; i++)
        memplan_problem_add_input(problem, memplan_problem_add_op(problem, NULL), ids[i]);
    return problem;
}

static void a_daemon_that_never_saw_the_plan_is_sent_it(void **state)
{
    memplan_connection *other = memplan_connect_private(built("mempland").text, NULL);
    for (memplan_order order = MEMPLAN_ORDER_LISTED; order <= MEMPLAN_ORDER_BEST; order++) {
        memplan_plan *plans[] = {solve(state, diamond(order)), solve(state, branches(order))};
        assert_int_equal(memplan_plan_peak(plans[1]), order == MEMPLAN_ORDER_BEST ? 4096 : 8192);
        for (size_t i = 0; i < 2; i++) {
            memplan_error *error = NULL;
            memplan_region *region = memplan_reserve(other, plans[i], NULL, NULL, &error);
            assert_string_equal(memplan_error_message(error), "");
            assert_true(memplan_release(region, NULL));
            memplan_plan_free(plans[i]);
        }
    }
    memplan_disconnect(other);
}

static void overlay_looks_past_external_tensors(void **state)
{
    memplan_plan *plan = solve(state, diamond(MEMPLAN_ORDER_LISTED));
    assert_int_equal(memplan_plan_overlay(plan, memplan_plan_peak(plan), 1, 0, 0), 0);
    assert_int_equal(memplan_plan_overlay(plan, 1, 1, 2, 3) == MEMPLAN_NONE,
                     memplan_plan_offset(plan, C) == memplan_plan_offset(plan, WORKSPACE));
    memplan_plan_free(plan);
}

static void alignment_is_64_unless_set_or_chained(void **state)
{
    static const char *const ids[] = {"a", "b", "c", "d"};
    memplan_problem *problem = memplan_problem_new();
    for (size_t i = 0; i < 4; i++)
        memplan_problem_add_tensor(problem, ids[i], 10, MEMPLAN_KIND_PERSISTENT);
    memplan_problem_add_chain(problem, ids, 2);
    memplan_problem_set_alignment(problem, 3, 25);
    memplan_plan *plan = solve(state, problem);
    assert_int_equal(memplan_plan_offset(plan, 0) % 64, 0);
    assert_int_equal(memplan_plan_offset(plan, 1), memplan_plan_offset(plan, 0) + 10);
    assert_int_equal(memplan_plan_offset(plan, 2) % 64, 0);
    assert_int_equal(memplan_plan_offset(plan, 3) % 25, 0);
    assert_true(memplan_plan_peak(plan) < 128);
    memplan_plan_free(plan);
}

static void the_default_alignment_reaches_buffers_added_before(void **state)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "a", 1, 0, 1);
    memplan_problem_add_buffer(problem, "b", 1, 0, 1);
    memplan_problem_set_default_alignment(problem, 5);
    memplan_plan *plan = solve(state, problem);
    assert_int_equal(memplan_plan_peak(plan), 6);
    assert_false(memplan_plan_is_graph(plan));
    assert_int_equal(memplan_plan_op_count(plan), 0);
    assert_int_equal(memplan_plan_last_ops(plan, 0).count, 0);
    assert_int_equal(memplan_plan_find_op(plan, "a"), MEMPLAN_NO_INDEX);
    assert_int_equal(memplan_plan_base(plan, 1), 1);
    memplan_plan_free(plan);
}

static void mistakes_are_remembered(void **state)
{
    const struct fixture *fixture = *state;
    static const char *const causes[] = {"mixes", "mixes",     "mixes",        "no op at index 9",
                                         "NULL",  "overflows", "memplan_kind", "memplan_order",
                                         "from 1"};
    enum {
        COUNT = sizeof causes / sizeof *causes
    };
    memplan_problem *problems[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        problems[i] = diamond(MEMPLAN_ORDER_LISTED);
    memplan_error *error = NULL;
    assert_null(memplan_verify(fixture->connection, problems[0], NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "a graph has no offsets");

    memplan_problem_add_buffer(problems[0], "plain", 1, 0, 1);
    memplan_problem_set_offset(problems[1], A, 0);
    memplan_problem_add_gap(problems[2], A, 0, 1);
    memplan_problem_add_input(problems[3], 9, "a");
    memplan_problem_add_in_place(problems[4], JOIN, "y", NULL);
    memplan_problem_add_workspace(problems[5], JOIN, MEMPLAN_NONE);
    memplan_problem_add_tensor(problems[6], "z", 1, MEMPLAN_KIND_EXTERNAL + 1);
    memplan_problem_set_order(problems[7], MEMPLAN_ORDER_BEST + 1);
    memplan_problem_set_default_alignment(problems[8], 0);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(memplan_problem_add_op(problems[i], "late"), MEMPLAN_NO_INDEX);
        assert_null(memplan_solve(fixture->connection, problems[i], NULL, &error));
        expect_error(&error, MEMPLAN_INVALID, causes[i]);
        memplan_problem_free(problems[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(solving_and_attaching_give_the_same_analysis),
        DAEMON_TEST(a_daemon_that_never_saw_the_plan_is_sent_it),
        DAEMON_TEST(overlay_looks_past_external_tensors),
        DAEMON_TEST(alignment_is_64_unless_set_or_chained),
        DAEMON_TEST(the_default_alignment_reaches_buffers_added_before),
        DAEMON_TEST(mistakes_are_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
