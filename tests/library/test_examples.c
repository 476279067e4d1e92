/* The programs of client/examples. */
#include "tests/support/harness.h"

#include <stdlib.h>
#include <string.h>

static char output[1024];

static int replay(struct fixture *fixture, char *name)
{
    return run((char *[]){"replay", "--socket", fixture->socket, name, NULL}, output,
               sizeof output);
}

static void hello_packs_its_buffers(void **state)
{
    (void)state;
    assert_int_equal(run((char *[]){"hello", NULL}, output, sizeof output), 0);
    assert_string_equal(output, "3 buffers in 12288 bytes\n");
}

static void attach_reads_what_another_process_wrote(void **state)
{
    assert_int_equal(run((char *[]){"attach", NULL}, output, sizeof output), 0);
    assert_string_equal(output, "the other process wrote: hello\n");
    assert_int_equal(status_of(((struct fixture *)*state)->connection, "regions"), 0);
}

static void turns_needs_the_memory_of_one_worker(void **state)
{
    assert_int_equal(run((char *[]){"turns", NULL}, output, sizeof output), 0);
    assert_string_equal(output, "4 workers took 10 turns each\n");
    assert_int_equal(status_of(((struct fixture *)*state)->connection, "peak"), 8 * MIB);
}

/*
 * "visitor" is pinned over the last bytes of "host", and is live at one step of it. The daemon
 * allows that only if "host" has a gap there, of which replay knows nothing.
 */
static int replay_visit(struct fixture *fixture, uint64_t step, uint64_t shared_bytes)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "host", 1005, 1, 4);
    memplan_problem_set_offset(problem, 0, 0);
    if (step >= 1 && step < 4)
        memplan_problem_add_gap(problem, 0, step, step + 1);
    memplan_problem_add_buffer(problem, "visitor", 100, step, step + 1);
    memplan_problem_set_alignment(problem, 1, 1);
    memplan_problem_set_offset(problem, 1, 1005 - shared_bytes);
    memplan_plan *plan = memplan_verify(fixture->connection, problem, NULL, NULL);
    memplan_region *region = memplan_reserve(fixture->connection, plan, "visit", NULL, NULL);
    assert_non_null(region);
    int exit_code = replay(fixture, "visit");
    assert_true(memplan_release(region, NULL));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    return exit_code;
}

static void replay_passes_buffers_that_only_touch(void **state)
{
    assert_int_equal(replay_visit(*state, 2, 0), 0);
    assert_int_equal(replay_visit(*state, 0, 100), 0);
    assert_int_equal(replay_visit(*state, 4, 100), 0);
    assert_non_null(strstr(output, "2 buffers in two processes: 1105 bytes checked"));
    assert_non_null(strstr(output, ", 0 buffers damaged\n"));
}

static void replay_finds_an_overlap_at_any_step(void **state)
{
    for (uint64_t step = 1; step < 4; step++) {
        assert_int_equal(replay_visit(*state, step, 5), 1);
        assert_non_null(strstr(output, ", 1 buffers damaged\n"));
        assert_int_equal(replay_visit(*state, step, 100), 1);
    }
}

static void replay_reports_an_unknown_name(void **state)
{
    assert_int_equal(replay(*state, "absent"), 1);
    assert_non_null(strstr(output, "\"absent\""));
}

/* The number that follows the first `label` in `text`. */
static double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    REQUIRE(found);
    return strtod(found + strlen(label), NULL);
}

static void pipeline_computes_the_right_sums_in_shared_bytes(void **state)
{
    struct fixture *fixture = *state;
    char *arguments[] = {"pipeline", "--socket", fixture->socket, NULL};
    assert_int_equal(run(arguments, output, sizeof output), 0);
    assert_non_null(strstr(output, "128 frames through three processes, 0 wrong\n"));
    assert_true(4 * number_after(output, "peak ") < number_after(output, "add up to "));
    await_status(fixture->connection, "used", 0);
}

static void mlp_learns_exactly_as_on_malloc(void **state)
{
    (void)state;
    assert_int_equal(run((char *[]){"mlp", NULL}, output, sizeof output), 0);
    assert_non_null(strstr(output, "100 of 100 losses are identical"));
    assert_true(number_after(output, " to ") < number_after(output, "loss ") / 4);
    assert_true(number_after(output, "peak ") < number_after(strchr(output, '\n'), "peak "));
    assert_true(number_after(output, "found scratch for ") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(hello_packs_its_buffers),
        DAEMON_TEST(attach_reads_what_another_process_wrote),
        DAEMON_TEST(turns_needs_the_memory_of_one_worker),
        DAEMON_TEST(pipeline_computes_the_right_sums_in_shared_bytes),
        FOLDER_TEST(mlp_learns_exactly_as_on_malloc),
        DAEMON_TEST(replay_passes_buffers_that_only_touch),
        DAEMON_TEST(replay_finds_an_overlap_at_any_step),
        DAEMON_TEST(replay_reports_an_unknown_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
