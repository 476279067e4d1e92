/* Runs whose participants are other processes, and what their deaths do. */
#include "tests/support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum {
    THEIRS,
    OURS
};

/* What a child has done when it is ready. */
enum role {
    ATTACHED,
    JOINED,
    IN_OP
};

struct scene {
    struct fixture *fixture;
    memplan_region *region;
    memplan_participant *participant;
};

/* Run 0 is under way, and op "ours" follows op "theirs". */
static struct scene set_scene(struct fixture *fixture)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_tensor(problem, "data", 64, MEMPLAN_KIND_TEMPORARY);
    memplan_problem_add_output(problem, memplan_problem_add_op(problem, "theirs"), "data");
    memplan_problem_add_input(problem, memplan_problem_add_op(problem, "ours"), "data");
    memplan_plan *plan = memplan_solve(fixture->connection, problem, NULL, NULL);
    memplan_region *region = memplan_reserve(fixture->connection, plan, "scene", NULL, NULL);
    struct scene scene = {fixture, region, memplan_join(region, NULL)};
    assert_true(memplan_start_run(scene.participant, 0, NULL));
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    return scene;
}

static void clear_scene(const struct scene *scene)
{
    assert_true(memplan_leave(scene->participant, NULL));
    assert_true(memplan_release(scene->region, NULL));
}

static bool do_op(memplan_participant *participant, uint64_t run, size_t op)
{
    return memplan_begin_op(participant, run, op, MEMPLAN_NONE, NULL) &&
           memplan_end_op(participant, op, NULL, NULL, NULL);
}

/* Returns once the child is ready. The child goes on to `then`, and never leaves. */
static pid_t start_child(const struct scene *scene, enum role role,
                         void (*then)(memplan_participant *))
{
    int ready[2];
    char byte;
    assert_int_equal(pipe2(ready, O_CLOEXEC), 0);
    pid_t child = fork_child();
    if (child == 0) {
        memplan_connection *connection = memplan_connect(scene->fixture->socket, NULL);
        memplan_region *region = memplan_attach(connection, "scene", NULL, NULL);
        memplan_participant *participant = role >= JOINED ? memplan_join(region, NULL) : NULL;
        REQUIRE(region && (participant || role == ATTACHED));
        REQUIRE(role != IN_OP || memplan_begin_op(participant, 0, THEIRS, 0, NULL));
        REQUIRE(write(ready[1], "", 1) == 1);
        then(participant);
        _exit(0);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 1);
    close(ready[0]);
    return child;
}

static void idle(memplan_participant *participant)
{
    (void)participant;
    pause();
}

static void linger(memplan_participant *participant)
{
    (void)participant;
    usleep(150000);
}

static void get_killed(memplan_participant *participant)
{
    linger(participant);
    raise(SIGKILL);
}

static void become_another_program(memplan_participant *participant)
{
    (void)participant;
    REQUIRE(execlp("sleep", "sleep", "1000", NULL) == 0);
}

static void leave_too_early(memplan_participant *participant)
{
    memplan_error *error = NULL;
    REQUIRE(!memplan_leave(participant, &error) && memplan_error_code(error) == MEMPLAN_BROKEN);
}

static void expect_broken(const struct scene *scene, const char *part)
{
    memplan_error *error = NULL;
    assert_false(memplan_begin_op(scene->participant, 0, OURS, MEMPLAN_NONE, &error));
    expect_error(&error, MEMPLAN_BROKEN, part);
    assert_false(memplan_await_run(scene->participant, 0, MEMPLAN_NONE, &error));
    expect_error(&error, MEMPLAN_BROKEN, part);
    assert_null(memplan_join(scene->region, &error));
    expect_error(&error, MEMPLAN_BROKEN, part);
}

static void every_kind_of_end_breaks_the_run(void **state)
{
    static const struct {
        enum role role;
        void (*then)(memplan_participant *);
        const char *message;
    } ends[] = {
        {IN_OP, get_killed, "died in op \"theirs\""},
        {JOINED, get_killed, "died without leaving"},
        {IN_OP, linger, "died in op \"theirs\""},
        {JOINED, become_another_program, "died without leaving"},
        {IN_OP, leave_too_early, "left in op \"theirs\""},
    };
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++) {
        struct scene scene = set_scene(*state);
        pid_t child = start_child(&scene, ends[i].role, ends[i].then);
        expect_broken(&scene, ends[i].message);
        if (ends[i].then == become_another_program)
            kill_and_wait(child);
        else
            assert_int_equal(wait_for(child), ends[i].then == get_killed ? 128 + SIGKILL : 0);
        clear_scene(&scene);
        await_status(scene.fixture->connection, "regions", 0);
    }
}

static void a_death_is_noticed_without_the_daemon(void **state)
{
    struct scene scene = set_scene(*state);
    pid_t child = start_child(&scene, IN_OP, idle);
    kill_and_wait(scene.fixture->daemon);
    scene.fixture->daemon = 0;
    memplan_error *error = NULL;
    assert_false(memplan_begin_op(scene.participant, 0, OURS, 250, &error));
    expect_error(&error, MEMPLAN_TIMEOUT, "\"theirs\"");
    kill_and_wait(child);
    assert_false(memplan_begin_op(scene.participant, 0, OURS, 0, &error));
    expect_error(&error, MEMPLAN_BROKEN, "died");
    assert_true(memplan_leave(scene.participant, NULL));
    memplan_release(scene.region, NULL);
}

static void a_bystanders_death_disturbs_nobody(void **state)
{
    struct scene scene = set_scene(*state);
    kill_and_wait(start_child(&scene, ATTACHED, idle));
    memplan_error *error = NULL;
    assert_false(memplan_await_run(scene.participant, 0, 0, &error));
    expect_error(&error, MEMPLAN_TIMEOUT, "run 0");
    assert_true(do_op(scene.participant, 0, THEIRS) && do_op(scene.participant, 0, OURS));
    clear_scene(&scene);
}

/* If it kept the descriptor, it would keep its parent's lock, and hide its parent's death. */
static void a_forked_child_is_no_participant(void **state)
{
    struct scene scene = set_scene(*state);
    assert_true(memplan_begin_op(scene.participant, 0, THEIRS, 0, NULL));
    pid_t child = fork_child();
    if (child == 0) {
        memplan_error *error = NULL;
        REQUIRE(count_entries("/proc/self/fd") == scene.fixture->descriptors);
        REQUIRE(!memplan_end_op(scene.participant, THEIRS, NULL, NULL, &error));
        REQUIRE(memplan_error_code(error) == MEMPLAN_UNAVAILABLE);
        REQUIRE(!memplan_join(scene.region, NULL) && memplan_leave(scene.participant, NULL));
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    assert_true(memplan_end_op(scene.participant, THEIRS, NULL, NULL, NULL));
    clear_scene(&scene);
}

static void do_their_part_and_leave(memplan_participant *participant)
{
    for (uint64_t run = 0; run < 1000; run++)
        REQUIRE(do_op(participant, run, THEIRS));
    REQUIRE(memplan_leave(participant, NULL));
}

static void a_broken_run_can_be_reset(void **state)
{
    struct scene scene = set_scene(*state);
    kill_and_wait(start_child(&scene, IN_OP, idle));
    expect_broken(&scene, "memplan_reset_runs");
    memplan_error *error = NULL;
    assert_false(memplan_reset_runs(scene.region, &error));
    expect_error(&error, MEMPLAN_INVALID, "have it leave");
    assert_true(memplan_leave(scene.participant, NULL));
    assert_true(memplan_reset_runs(scene.region, NULL));

    scene.participant = memplan_join(scene.region, NULL);
    pid_t child = start_child(&scene, JOINED, do_their_part_and_leave);
    for (uint64_t run = 0; run < 1000; run++)
        assert_true(memplan_start_run(scene.participant, run, NULL) &&
                    do_op(scene.participant, run, OURS));
    assert_int_equal(wait_for(child), 0);
    assert_true(memplan_start_run(scene.participant, 1000, NULL));
    clear_scene(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(every_kind_of_end_breaks_the_run),
        DAEMON_TEST(a_death_is_noticed_without_the_daemon),
        DAEMON_TEST(a_bystanders_death_disturbs_nobody),
        DAEMON_TEST(a_forked_child_is_no_participant),
        DAEMON_TEST(a_broken_run_can_be_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
