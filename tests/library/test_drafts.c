/* Drafts, published regions, and what a forked child has of them. */
#include "tests/library/turns.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>

enum {
    WORKERS = 8,
    FILLED = 10, /* a worker's exit code */
    ROUNDS = 100
};

static char first_byte(const memplan_region *region)
{
    return *(const char *)memplan_region_data(region);
}

static void publishing_keeps_pointers_and_ends_writing(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    AUTO_PLAN plan = solve_one(connection, MIB);
    AUTO_OPTIONS options = memplan_options_new();
    memplan_options_set_draft(options, true);
    memplan_region *draft = memplan_reserve(connection, plan, "weights", options, NULL);
    char *data = memset(memplan_region_data(draft), 7, MIB);
    memplan_error *error = NULL;
    assert_null(memplan_attach(connection, "weights", NULL, &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "weights");
    assert_false(memplan_region_is_published(draft));

    assert_true(memplan_publish(draft, NULL) && memplan_publish(draft, NULL));
    assert_ptr_equal(memplan_region_data(draft), data);
    assert_false(can_write(data) || can_write(data + MIB - 1));
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(data[MIB - 1] == 7);
        write_and_exit(data);
    }
    assert_int_equal(wait_for(child), 128 + SIGSEGV);

    memplan_region *twin = memplan_attach(connection, "weights", NULL, NULL);
    assert_true(memplan_release(draft, NULL) && memplan_region_is_published(twin));
    assert_int_equal(first_byte(twin), 7);
    assert_false(can_write(memplan_region_data(twin)));
    assert_true(memplan_release(twin, NULL));
    await_status(connection, "used", 0);

    memplan_region *next = reserve_one(connection, MIB, "plain");
    assert_false(memplan_publish(next, &error));
    expect_error(&error, MEMPLAN_INVALID, "draft");
    assert_true(can_write(memplan_region_data(next)));
    memplan_release(next, NULL);
}

static void a_refused_draft_stays_writable(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *draft = get_or_create_one(connection, MIB, "weights");
    assert_true(memplan_remove(connection, "weights", NULL));
    memplan_error *error = NULL;
    assert_false(memplan_publish(draft, &error));
    expect_error(&error, MEMPLAN_NOT_FOUND, "removed");
    assert_true(can_write(memplan_region_data(draft)));
    memplan_release(draft, NULL);
}

static pid_t start_loader(void)
{
    pid_t child = fork_child();
    if (child > 0)
        return child;
    memplan_connection *connection = memplan_connect(NULL, NULL);
    AUTO_PLAN plan = solve_one(connection, 4 * MIB);
    AUTO_OPTIONS options = patient(NULL);
    memplan_options_set_keep(options, true);
    memplan_region *region = memplan_get_or_create(connection, plan, "weights", options, NULL);
    char *data = memplan_region_data(region);
    REQUIRE(data);
    bool fills = !memplan_region_is_published(region);
    if (fills) {
        memset(data, 9, 4 * MIB);
        REQUIRE(memplan_publish(region, NULL));
    }
    REQUIRE(data[0] == 9 && memcmp(data, data + 1, 4 * MIB - 1) == 0);
    _exit(fills ? FILLED : 0);
}

static void load_together(memplan_connection *connection, pid_t doomed_filler)
{
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] = start_loader();
    if (doomed_filler) {
        await_status(connection, "waiters", WORKERS);
        kill_and_wait(doomed_filler);
    }
    int exit_codes = 0;
    for (int i = 0; i < WORKERS; i++)
        exit_codes += wait_for(workers[i]);
    assert_int_equal(exit_codes, FILLED);
    assert_int_equal(status_of(connection, "used"), 4 * MIB);
}

static void one_of_eight_fills(void **state)
{
    load_together(((struct fixture *)*state)->connection, 0);
}

static void another_takes_over_from_a_dead_filler(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    pid_t filler = fork_child();
    if (filler == 0) {
        memplan_region *draft = get_or_create_one(memplan_connect(NULL, NULL), 4 * MIB, "weights");
        memset(memplan_region_data(draft), 1, 2 * MIB);
        stay_until_killed();
    }
    await_status(connection, "used", 4 * MIB);
    load_together(connection, filler);
}

static void removing_a_name_leaves_the_bytes_to_their_holder(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *old = publish_one(connection, MIB, "weights", 1);
    assert_null(get_or_create_one(connection, 2 * MIB, "weights"));
    assert_true(memplan_remove(connection, "weights", NULL));
    memplan_region *new = publish_one(connection, MIB, "weights", 2);
    assert_int_equal(first_byte(old), 1);
    assert_int_equal(first_byte(new), 2);
    assert_true(memplan_release(old, NULL) && memplan_release(new, NULL));
    await_status(connection, "used", 0);
}

static void a_child_keeps_a_published_region_until_it_releases_it(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *region = publish_one(connection, MIB, "weights", 5);
    memplan_region *draft = get_or_create_one(connection, 2 * MIB, "draft");
    char *draft_data = memplan_region_data(draft);
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(!memplan_region_data(draft) && !can_read(draft_data));
        raise(SIGSTOP);
        const char *data = memplan_region_find(region, "data");
        REQUIRE(data && *data == 5 && memplan_release(region, NULL) && !can_read(data));
        stay_until_killed();
    }
    assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
    assert_true(memplan_release(region, NULL) && memplan_release(draft, NULL));
    memplan_region *other = reserve_one(connection, 3 * MIB, NULL);
    memset(memplan_region_data(other), 0, 3 * MIB);
    assert_int_equal(status_of(connection, "used"), 4 * MIB);
    kill(child, SIGCONT);
    await_status(connection, "used", 3 * MIB);
    kill_and_wait(child);
    memplan_release(other, NULL);
}

static void an_orphan_keeps_it_until_exec(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t parent = fork_child();
    if (parent == 0) {
        memplan_connection *own = memplan_connect(NULL, NULL);
        memplan_region *region = publish_one(own, MIB, "weights", 5);
        REQUIRE(reserve_one(own, 2 * MIB, NULL));
        if (fork() == 0) {
            REQUIRE(dup2(gate[0], STDIN_FILENO) >= 0 && close(gate[1]) == 0);
            REQUIRE(read(STDIN_FILENO, &(char){0}, 1) == 1 && first_byte(region) == 5);
            REQUIRE(execlp("cat", "cat", NULL) == 0);
        }
        raise(SIGKILL);
    }
    assert_int_equal(wait_for(parent), 128 + SIGKILL);
    await_status(connection, "used", MIB);
    assert_int_equal(write(gate[1], "", 1), 1);
    await_status(connection, "used", 0);
    close(gate[0]);
    close(gate[1]);
    int status;
    assert_true(wait(&status) > 0 && status == 0);
}

static void *attach_repeatedly(void *connection)
{
    for (int round = 0; round < ROUNDS; round++) {
        memplan_region *plain = reserve_one(connection, 4096, NULL);
        memplan_region *region = memplan_attach(connection, "weights", NULL, NULL);
        REQUIRE(plain && region && first_byte(region) == 5);
        REQUIRE(memplan_release(region, NULL) && memplan_release(plain, NULL));
    }
    return NULL;
}

static void no_thread_loses_anothers_descriptor(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_region *region = publish_one(connection, MIB, "weights", 5);
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, attach_repeatedly, connection), 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    memplan_release(region, NULL);
    await_status(connection, "used", 0);
}

static void runs_and_publishing_exclude_each_other(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_tensor(problem, "y", 4096, MEMPLAN_KIND_OUTPUT);
    memplan_problem_add_output(problem, memplan_problem_add_op(problem, "make"), "y");
    AUTO_PLAN plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_problem_free(problem);
    memplan_region *region = memplan_get_or_create(connection, plan, "graph", NULL, NULL);
    memplan_participant *participant = memplan_join(region, NULL);
    assert_true(memplan_start_run(participant, 0, NULL));
    memplan_error *error = NULL;
    assert_false(memplan_publish(region, &error));
    expect_error(&error, MEMPLAN_BUSY, "participants");
    assert_true(memplan_leave(participant, NULL) && memplan_publish(region, NULL));
    assert_null(memplan_join(region, &error));
    expect_error(&error, MEMPLAN_INVALID, "published");
    assert_false(memplan_reset_runs(region, &error));
    expect_error(&error, MEMPLAN_INVALID, "published");
    memplan_release(region, NULL);
}

static void an_empty_region_can_be_published(void **state)
{
    memplan_region *region = get_or_create_one(((struct fixture *)*state)->connection, 0, "none");
    assert_true(memplan_publish(region, NULL) && memplan_release(region, NULL));
}

static void a_write_after_copy_on_write_stays_with_its_handle(void **state)
{
    memplan_connection *connection = ((struct fixture *)*state)->connection;
    memplan_error *error = NULL;
    memplan_region *plain = reserve_one(connection, MIB, NULL);
    assert_false(memplan_copy_on_write(plain, &error));
    expect_error(&error, MEMPLAN_INVALID, "published");

    memplan_region *region = publish_one(connection, 4 * MIB, "weights", 5);
    memplan_region *other = memplan_attach(connection, "weights", NULL, NULL);
    char *data = memplan_region_data(region);
    assert_true(memplan_copy_on_write(region, NULL));
    assert_int_equal((*data)++, 5);
    assert_true(memplan_copy_on_write(region, NULL) && memplan_publish(region, NULL));
    pid_t child = fork_child();
    if (child == 0)
        _exit(++*data);
    assert_int_equal(wait_for(child), 7);
    assert_int_equal((*data)++, 6);
    assert_int_equal(*(char *)memplan_region_data(other), 5);
    assert_false(can_write(memplan_region_data(other)));
    assert_true(memplan_release(region, NULL) && memplan_release(other, NULL));
    assert_false(can_read(data));
    memplan_release(plain, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(publishing_keeps_pointers_and_ends_writing),
        DAEMON_TEST(a_refused_draft_stays_writable),
        DAEMON_TEST(one_of_eight_fills),
        DAEMON_TEST(another_takes_over_from_a_dead_filler),
        DAEMON_TEST(removing_a_name_leaves_the_bytes_to_their_holder),
        DAEMON_TEST(a_child_keeps_a_published_region_until_it_releases_it),
        DAEMON_TEST(an_orphan_keeps_it_until_exec),
        DAEMON_TEST(no_thread_loses_anothers_descriptor),
        DAEMON_TEST(runs_and_publishing_exclude_each_other),
        DAEMON_TEST(a_write_after_copy_on_write_stays_with_its_handle),
        DAEMON_TEST(an_empty_region_can_be_published),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
