/* The rules of a run, and checking mode. */
#include "tests/support/harness.h"

#include "proto/counts.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST,
    SECOND,
    THIRD,
    OPS
};
enum {
    A,
    B,
    C
};

/* "first" makes a, "second" makes b of a, and "third" makes c, the output, of b. */
static memplan_problem *chain(uint64_t a_size, uint64_t b_size)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_tensor(problem, "a", a_size, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(problem, "b", b_size, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_tensor(problem, "c", 64, MEMPLAN_KIND_OUTPUT);
    memplan_problem_add_output(problem, memplan_problem_add_op(problem, "first"), "a");
    memplan_problem_add_output(problem, memplan_problem_add_op(problem, "second"), "b");
    memplan_problem_add_output(problem, memplan_problem_add_op(problem, "third"), "c");
    memplan_problem_add_input(problem, SECOND, "a");
    memplan_problem_add_input(problem, THIRD, "b");
    return problem;
}

/* Frees the problem. */
static memplan_region *reserve(memplan_connection *connection, memplan_problem *problem)
{
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    REQUIRE(region);
    return region;
}

static memplan_connection *connection_of(void **state)
{
    return ((struct fixture *)*state)->connection;
}

static bool do_op(memplan_participant *participant, uint64_t run, size_t op)
{
    return memplan_begin_op(participant, run, op, 0, NULL) &&
           memplan_end_op(participant, op, NULL, NULL, NULL);
}

static bool do_ops(memplan_participant *participant, uint64_t run)
{
    return do_op(participant, run, FIRST) && do_op(participant, run, SECOND) &&
           do_op(participant, run, THIRD);
}

static void finish(memplan_participant *participant, memplan_region *region)
{
    assert_true(memplan_leave(participant, NULL));
    assert_true(memplan_release(region, NULL));
}

static void runs_follow_one_another(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve(connection_of(state), chain(64, 64));
    memplan_participant *participant = memplan_join(region, NULL);
    for (uint64_t run = 0; run < 3; run++) {
        assert_int_equal(memplan_next_run(participant), run);
        assert_false(memplan_begin_op(participant, run, FIRST, 1, &error));
        expect_error(&error, MEMPLAN_TIMEOUT, "to start");
        assert_false(memplan_start_run(participant, run + 1, &error));
        expect_error(&error, MEMPLAN_INVALID, "is next");
        assert_true(memplan_start_run(participant, run, NULL));
        assert_int_equal(memplan_next_run(participant), run + 1);
        assert_false(memplan_start_run(participant, run + 1, &error));
        expect_error(&error, MEMPLAN_INVALID, "has not ended");
        assert_false(memplan_begin_op(participant, run, SECOND, 1, &error));
        expect_error(&error, MEMPLAN_TIMEOUT, "op \"second\" waited 1 ms for op \"first\"");
        assert_false(memplan_await_run(participant, run, 1, &error));
        expect_error(&error, MEMPLAN_TIMEOUT, "did not end");
        assert_true(do_ops(participant, run));
        assert_true(memplan_await_run(participant, run, 0, NULL));
    }
    finish(participant, region);
}

static void misuse_is_refused_and_harms_nothing(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve(connection_of(state), chain(64, 64));
    memplan_participant *one = memplan_join(region, NULL), *other = memplan_join(region, NULL);
    assert_true(memplan_start_run(one, 0, NULL));
    assert_false(memplan_end_op(one, FIRST, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "has not begun it");
    assert_false(memplan_begin_op(one, 0, OPS, 0, &error));
    expect_error(&error, MEMPLAN_INVALID, "no op 3");
    assert_false(memplan_end_op(one, MEMPLAN_NO_INDEX, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "no op");
    assert_false(memplan_await_run(one, MEMPLAN_NONE, 0, &error));
    expect_error(&error, MEMPLAN_INVALID, "no run");
    assert_false(memplan_start_run(NULL, 0, &error));
    expect_error(&error, MEMPLAN_INVALID, "NULL");

    assert_true(memplan_begin_op(one, 0, FIRST, 0, NULL));
    assert_false(memplan_begin_op(other, 0, FIRST, MEMPLAN_NONE, &error));
    expect_error(&error, MEMPLAN_INVALID, "already begun in run 0");
    assert_false(memplan_end_op(other, FIRST, NULL, NULL, NULL));
    assert_true(memplan_end_op(one, FIRST, NULL, NULL, NULL));
    assert_false(memplan_end_op(one, FIRST, NULL, NULL, NULL));
    assert_false(memplan_begin_op(one, 0, FIRST, MEMPLAN_NONE, NULL));
    assert_true(memplan_leave(one, NULL));

    assert_true(do_op(other, 0, SECOND) && do_op(other, 0, THIRD));
    assert_true(memplan_start_run(other, 1, NULL));
    assert_false(memplan_begin_op(other, 0, THIRD, MEMPLAN_NONE, &error));
    expect_error(&error, MEMPLAN_INVALID, "already begun in run 0");
    assert_true(do_ops(other, 1));
    finish(other, region);
}

static void joining_needs_counts_that_it_knows(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve_one(connection_of(state), 64, NULL);
    assert_null(memplan_join(region, &error));
    expect_error(&error, MEMPLAN_INVALID, "not made from a graph");
    assert_true(memplan_release(region, NULL));

    region = reserve(connection_of(state), chain(64, 64));
    struct mp_counts_header *header =
        (void *)((char *)memplan_region_data(region) + memplan_region_size(region));
    header->op_count++;
    assert_null(memplan_join(region, &error));
    expect_error(&error, MEMPLAN_INVALID, "damaged");
    header->version = 99;
    assert_null(memplan_join(region, &error));
    expect_error(&error, MEMPLAN_INVALID, "version 99");
    assert_true(memplan_release(region, NULL));
}

static void scribbled_counts_give_errors(void **state)
{
    memplan_region *region = reserve(connection_of(state), chain(64, 64));
    memplan_participant *participant = memplan_join(region, NULL);
    char *counts = (char *)memplan_region_data(region) + memplan_region_size(region);
    for (int byte = 1; byte < 256; byte++) {
        memset(counts, byte, mp_counts_size(OPS, 3));
        assert_false(memplan_start_run(participant, 0, NULL) || do_op(participant, 0, THIRD));
    }
    memplan_leave(participant, NULL);
    assert_true(memplan_release(region, NULL));
}

static void a_participant_keeps_its_region_held(void **state)
{
    for (int i = 0; i < 2; i++) { /* the second reserve finds no trace of the first's run */
        memplan_region *region = reserve(connection_of(state), chain(64, 64));
        memplan_participant *participant = memplan_join(region, NULL);
        assert_true(memplan_release(region, NULL));
        assert_int_equal(status_of(connection_of(state), "regions"), 1);
        assert_true(memplan_start_run(participant, 0, NULL) && do_ops(participant, 0));
        assert_true(memplan_leave(participant, NULL));
        assert_int_equal(status_of(connection_of(state), "regions"), 0);
    }
}

static void participants_are_limited(void **state)
{
    memplan_error *error = NULL;
    memplan_region *region = reserve(connection_of(state), chain(64, 64));
    memplan_participant *all[MEMPLAN_MAX_PARTICIPANTS];
    for (size_t i = 0; i < MEMPLAN_MAX_PARTICIPANTS; i++)
        assert_non_null(all[i] = memplan_join(region, NULL));
    assert_null(memplan_join(region, &error));
    expect_error(&error, MEMPLAN_TOO_LARGE, "128 participants");
    assert_true(memplan_start_run(all[0], 0, NULL) && do_ops(all[MEMPLAN_MAX_PARTICIPANTS - 1], 0));
    for (size_t i = 0; i < MEMPLAN_MAX_PARTICIPANTS; i++)
        assert_true(memplan_leave(all[i], NULL));
    finish(memplan_join(region, NULL), region);
}

static void uncontended_ops_make_no_system_call(void **state)
{
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
    };
    struct sock_fprog filter = {sizeof only_exit / sizeof *only_exit, only_exit};
    pid_t child = fork_child();
    if (child == 0) {
        memplan_connection *connection = memplan_connect(((struct fixture *)*state)->socket, NULL);
        memplan_participant *participant = memplan_join(reserve(connection, chain(64, 64)), NULL);
        REQUIRE(memplan_start_run(participant, 0, NULL));
        REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
        syscall(SYS_exit_group, !do_ops(participant, 0));
    }
    assert_int_equal(wait_for(child), 0);
}

static size_t count_bytes(const memplan_region *region, size_t index, unsigned char value)
{
    const unsigned char *bytes = memplan_region_at(region, index);
    size_t count = 0;
    for (uint64_t i = 0; i < memplan_plan_size(memplan_region_plan(region), index); i++)
        count += bytes[i] == value;
    return count;
}

/* Does the first two ops, which fill a with 1 and b with 2. */
static void make_a_and_b(memplan_participant *participant, memplan_region *region, uint64_t run)
{
    assert_true(memplan_start_run(participant, run, NULL));
    for (size_t op = FIRST; op <= SECOND; op++) {
        assert_true(memplan_begin_op(participant, run, op, 0, NULL));
        memset(memplan_region_at(region, op), (int)op + 1,
               memplan_plan_size(memplan_region_plan(region), op));
        assert_true(memplan_end_op(participant, op, NULL, NULL, NULL));
    }
}

/* The third op reads a, which the graph does not say. */
static void checking_shows_a_wrong_graph(void **state)
{
    memplan_region *region = reserve(connection_of(state), chain(256, 64));
    memplan_participant *participant = memplan_join(region, NULL);
    for (uint64_t run = 0; run < 2; run++) {
        bool checking = run == 1;
        memplan_set_checking(participant, checking);
        make_a_and_b(participant, region, run);
        assert_true(memplan_begin_op(participant, run, THIRD, 0, NULL));
        assert_int_equal(count_bytes(region, A, checking ? MEMPLAN_DEAD_BYTE : 1), 256);
        assert_int_equal(count_bytes(region, B, 2), 64);
        assert_true(memplan_end_op(participant, THIRD, NULL, NULL, NULL));
    }
    finish(participant, region);
}

static void checking_spares_what_an_heir_took_over(void **state)
{
    for (uint64_t b_size = 500; b_size <= 1500; b_size += 500) {
        memplan_problem *problem = chain(1000, b_size);
        memplan_problem_add_in_place(problem, SECOND, "b", "a");
        size_t view = memplan_problem_add_tensor(problem, "part", 100, MEMPLAN_KIND_TEMPORARY);
        memplan_problem_set_view(problem, view, "a", 64);
        memplan_problem_add_input(problem, SECOND, "part");
        memplan_problem_add_output(problem, FIRST, "part");
        memplan_region *region = reserve(connection_of(state), problem);
        assert_ptr_equal(memplan_region_at(region, A), memplan_region_at(region, B));
        memplan_participant *participant = memplan_join(region, NULL);
        memplan_set_checking(participant, true);
        make_a_and_b(participant, region, 0);
        assert_int_equal(count_bytes(region, B, 2), b_size);
        assert_int_equal(count_bytes(region, A, MEMPLAN_DEAD_BYTE), b_size == 500 ? 500 : 0);
        assert_true(do_op(participant, 0, THIRD));
        assert_int_equal(count_bytes(region, B, MEMPLAN_DEAD_BYTE), b_size);
        finish(participant, region);
    }
}

static void checking_spares_what_an_output_overlaps(void **state)
{
    memplan_problem *problem = chain(1000, 1000);
    memplan_problem_add_overlap(problem, SECOND, "b", "a", 128);
    memplan_region *region = reserve(connection_of(state), problem);
    const memplan_plan *plan = memplan_region_plan(region);
    uint64_t lead = memplan_plan_offset(plan, A) - memplan_plan_offset(plan, B);
    assert_in_range(lead, 128, 999);
    assert_int_equal(memplan_plan_heir(plan, A), B);
    memplan_participant *participant = memplan_join(region, NULL);
    memplan_set_checking(participant, true);
    make_a_and_b(participant, region, 0);
    assert_int_equal(count_bytes(region, B, 2), 1000);
    assert_int_equal(count_bytes(region, A, MEMPLAN_DEAD_BYTE), lead);
    assert_true(do_op(participant, 0, THIRD));
    finish(participant, region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(runs_follow_one_another),
        DAEMON_TEST(misuse_is_refused_and_harms_nothing),
        DAEMON_TEST(joining_needs_counts_that_it_knows),
        DAEMON_TEST(scribbled_counts_give_errors),
        DAEMON_TEST(a_participant_keeps_its_region_held),
        DAEMON_TEST(participants_are_limited),
        DAEMON_TEST(uncontended_ops_make_no_system_call),
        DAEMON_TEST(checking_shows_a_wrong_graph),
        DAEMON_TEST(checking_spares_what_an_heir_took_over),
        DAEMON_TEST(checking_spares_what_an_output_overlaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
