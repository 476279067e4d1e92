/* Sharing, dying, exec, fork, and the private daemon. */
#include "tests/library/turns.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void another_process_sees_the_same_bytes(void **state)
{
    const struct fixture *fixture = *state;
    memplan_region *region = reserve_one(fixture->connection, MIB, "shared");
    char *data = memplan_region_find(region, "data");
    memcpy(data, "ping", 5);
    pid_t child = fork_child();
    if (child == 0) {
        memplan_region *view = memplan_attach(memplan_connect(NULL, NULL), "shared", NULL, NULL);
        char *seen = memplan_region_find(view, "data");
        REQUIRE(seen && strcmp(seen, "ping") == 0);
        memcpy(seen + MIB - 5, "pong", 5);
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    assert_string_equal(data + MIB - 5, "pong");
    assert_true(memplan_release(region, NULL));
    await_status(fixture->connection, "used", 0);
}

static void sigkill_returns_the_bytes(void **state)
{
    const struct fixture *fixture = *state;
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(reserve_one(memplan_connect(NULL, NULL), BUDGET, NULL));
        for (;;)
            pause();
    }
    await_status(fixture->connection, "used", BUDGET);
    assert_null(reserve_one(fixture->connection, MIB, NULL));
    kill_and_wait(child);
    await_status(fixture->connection, "used", 0);
}

static void exec_returns_the_bytes(void **state)
{
    const struct fixture *fixture = *state;
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(reserve_one(memplan_connect(NULL, NULL), MIB, NULL));
        REQUIRE(execlp("sleep", "sleep", "600", NULL) == 0);
    }
    await_status(fixture->connection, "peak", MIB);
    await_status(fixture->connection, "used", 0);
    kill_and_wait(child);
}

static void a_child_gets_nothing_and_harms_nothing(void **state)
{
    const struct fixture *fixture = *state;
    memplan_region *region = reserve_one(fixture->connection, MIB, NULL);
    char *data = memplan_region_data(region);
    data[0] = 7;
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(count_entries("/proc/self/fd") == fixture->descriptors);
        REQUIRE(!can_read(data) && !memplan_region_data(region));
        memplan_error *error = NULL;
        REQUIRE(!memplan_status(fixture->connection, &error));
        REQUIRE(memplan_error_code(error) == MEMPLAN_UNAVAILABLE);
        REQUIRE(strstr(memplan_error_message(error), "fork"));

        /* This takes the descriptors' old numbers, which the destructors must leave alone. */
        memplan_connection *anew = memplan_connect(NULL, NULL);
        memplan_region *twin = memplan_reserve(anew, memplan_region_plan(region), NULL, NULL, NULL);
        REQUIRE(twin && !memplan_release(region, NULL));
        memplan_disconnect(fixture->connection);
        /* Nor may the new mapping take the old addresses, and revive a stale pointer. */
        REQUIRE(!can_read(data));
        REQUIRE(memplan_release(twin, NULL));
        _exit(0);
    }
    assert_int_equal(wait_for(child), 0);
    assert_int_equal(data[0], 7);
    assert_int_equal(status_of(fixture->connection, "used"), MIB);
    assert_true(memplan_release(region, NULL));
}

static bool maps_a_memfd(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps);
    bool found = false;
    for (char line[512]; !found && fgets(line, sizeof line, maps);)
        found = strstr(line, "/memfd:") != NULL;
    fclose(maps);
    return found;
}

static void the_arena_stays_out_of_core_dumps(void **state)
{
    memplan_region *region = reserve_one(((struct fixture *)*state)->connection, MIB, NULL);
    FILE *maps = fopen("/proc/self/smaps", "re");
    REQUIRE(maps);
    char line[512] = "";
    while (!strstr(line, "/memfd:"))
        assert_non_null(fgets(line, sizeof line, maps));
    while (!strstr(line, "VmFlags:"))
        assert_non_null(fgets(line, sizeof line, maps));
    fclose(maps);
    assert_non_null(strstr(line, " dd "));
    assert_true(memplan_release(region, NULL));
}

static void *connect_until_stopped(void *stop)
{
    while (!*(atomic_bool *)stop) {
        memplan_connection *connection = memplan_connect(NULL, NULL);
        memplan_region *region = reserve_one(connection, 1, NULL);
        REQUIRE(region && memplan_release(region, NULL));
        memplan_disconnect(connection);
    }
    return NULL;
}

/* Does not allocate: in the child, another thread may hold the locks of a sanitizer. */
static bool has_a_descriptor_from(int first)
{
    for (int descriptor = first; descriptor < first + 8; descriptor++)
        if (fcntl(descriptor, F_GETFD) == FD_CLOEXEC)
            return true;
    return false;
}

static void a_fork_at_any_moment_inherits_no_descriptor(void **state)
{
    (void)state;
    int first_free = dup(STDERR_FILENO);
    close(first_free);
    atomic_bool stop = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, connect_until_stopped, &stop), 0);
    int leaks = 0;
    for (int i = 0; i < 500; i++) {
        pid_t child = fork_child();
        if (child == 0)
            _exit(has_a_descriptor_from(first_free));
        leaks += wait_for(child);
    }
    stop = true;
    pthread_join(thread, NULL);
    assert_int_equal(leaks, 0);
    assert_false(maps_a_memfd());
}

static void a_private_daemon_lasts_until_the_last_release(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    int inheritable = fcntl(ends[1], F_DUPFD, 20);
    memplan_connection *connection = memplan_connect_private(NULL, NULL);
    memplan_region *region = reserve_one(connection, MIB, NULL);
    assert_non_null(region);
    assert_true(maps_a_memfd());

    char byte;
    close(inheritable);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    close(ends[0]);

    memplan_disconnect(connection);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), 0);
    /* No child is in this process's group. */
    assert_int_equal(waitpid(0, NULL, WNOHANG), -1);
    assert_true(memplan_release(region, NULL));
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

/* The client's own child lives on, and must not keep the daemon alive. */
static void a_private_daemon_ends_with_a_killed_client(void **state)
{
    (void)state;
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t client = fork_child();
    if (client == 0) {
        close(gate[1]);
        REQUIRE(reserve_one(memplan_connect_private(NULL, NULL), MIB, NULL));
        char byte;
        if (fork() == 0)
            _exit(read(gate[0], &byte, 1) == 0 ? 42 : 1);
        raise(SIGKILL);
    }
    assert_int_equal(wait_for(client), 128 + SIGKILL);
    int daemon_status, orphan_status;
    assert_true(wait(&daemon_status) > 0);
    assert_int_equal(daemon_status, 0);
    close(gate[0]);
    close(gate[1]);
    assert_true(wait(&orphan_status) > 0);
    assert_int_equal(WEXITSTATUS(orphan_status), 42);
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(another_process_sees_the_same_bytes),
        DAEMON_TEST(sigkill_returns_the_bytes),
        DAEMON_TEST(exec_returns_the_bytes),
        DAEMON_TEST(a_child_gets_nothing_and_harms_nothing),
        DAEMON_TEST(the_arena_stays_out_of_core_dumps),
        DAEMON_TEST(a_fork_at_any_moment_inherits_no_descriptor),
        FOLDER_TEST(a_private_daemon_lasts_until_the_last_release),
        FOLDER_TEST(a_private_daemon_ends_with_a_killed_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
