#include "tests/support/harness.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* These only turn a hang into a failure. */
enum {
    TEST_SECONDS = 180,
    POLL_MICROSECONDS = 2000,
    POLL_ATTEMPTS = 15000
};

struct path built(const char *program)
{
    const char *folder = getenv("MEMPLAN_BUILD_DIR");
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder ? folder : ".", program);
    return path;
}

pid_t fork_child(void)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* cmocka's handler would carry on with the remaining tests. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
    }
    return child;
}

void fail_child(const char *condition, int line)
{
    fprintf(stderr, "line %d: required: %s\n", line, condition);
    _exit(1);
}

int wait_for(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void kill_and_wait(pid_t child)
{
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(wait_for(child), 128 + SIGKILL);
}

int run(char *const *arguments, char *output, size_t capacity)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork_child();
    if (child == 0) {
        REQUIRE(dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0);
        REQUIRE(execv(built(arguments[0]).text, arguments) == 0);
    }
    close(ends[1]);
    size_t used = 0;
    for (ssize_t size; (size = read(ends[0], output + used, capacity - 1 - used)) > 0;)
        used += (size_t)size;
    output[used] = '\0';
    close(ends[0]);
    return wait_for(child);
}

size_t count_entries(const char *folder)
{
    DIR *entries = opendir(folder);
    REQUIRE(entries);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

int set_up_folder(void **state)
{
    alarm(TEST_SECONDS);
    struct fixture *fixture = malloc(sizeof *fixture);
    REQUIRE(fixture);
    *fixture = (struct fixture){.folder = "/tmp/memplan-test-XXXXXX",
                                .descriptors = count_entries("/proc/self/fd")};
    REQUIRE(mkdtemp(fixture->folder));
    snprintf(fixture->socket, sizeof fixture->socket, "%s/socket", fixture->folder);
    /* No default may lead out of the test. */
    setenv("MEMPLAN_SOCKET", fixture->socket, 1);
    setenv("MEMPLAND", built("mempland").text, 1);
    *state = fixture;
    return 0;
}

int set_up_daemon(void **state)
{
    set_up_folder(state);
    struct fixture *fixture = *state;
    fixture->daemon = fork_child();
    if (fixture->daemon == 0)
        REQUIRE(execl(built("mempland").text, "mempland", "--socket", fixture->socket, "--memory",
                      "256M", NULL) == 0);
    for (int i = 0; i < POLL_ATTEMPTS && waitpid(fixture->daemon, NULL, WNOHANG) == 0; i++) {
        fixture->connection = memplan_connect(fixture->socket, NULL);
        if (fixture->connection)
            return 0;
        usleep(POLL_MICROSECONDS);
    }
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int tear_down(void **state)
{
    struct fixture fixture = *(struct fixture *)*state;
    free(*state);
    memplan_disconnect(fixture.connection);
    int exit_code = 0;
    if (fixture.daemon) {
        kill(fixture.daemon, SIGTERM);
        exit_code = wait_for(fixture.daemon);
    }
    assert_int_equal(nftw(fixture.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
    assert_int_equal(exit_code, 0);
    assert_int_equal(count_entries("/proc/self/fd"), fixture.descriptors);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    return 0;
}

memplan_plan *solve_one(memplan_connection *connection, uint64_t size)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, "data", size, 0, 1);
    memplan_plan *plan = memplan_solve(connection, problem, NULL, NULL);
    memplan_problem_free(problem);
    return plan;
}

memplan_region *reserve_one(memplan_connection *connection, uint64_t size, const char *name)
{
    memplan_plan *plan = solve_one(connection, size);
    memplan_region *region = memplan_reserve(connection, plan, name, NULL, NULL);
    memplan_plan_free(plan);
    return region;
}

uint64_t status_of(memplan_connection *connection, const char *column)
{
    memplan_table *status = memplan_status(connection, NULL);
    uint64_t number = memplan_table_number(status, 0, column);
    memplan_table_free(status);
    return number;
}

void await_status(memplan_connection *connection, const char *column, uint64_t expected)
{
    for (int i = 0; i < POLL_ATTEMPTS && status_of(connection, column) != expected; i++)
        usleep(POLL_MICROSECONDS);
    assert_int_equal(status_of(connection, column), expected);
}

void expect_error(memplan_error **error, memplan_code code, const char *part)
{
    if (memplan_error_code(*error) != code || !strstr(memplan_error_message(*error), part))
        fail_msg("expected %s with \"%s\", got %s: %s", memplan_code_name(code), part,
                 memplan_code_name(memplan_error_code(*error)), memplan_error_message(*error));
    memplan_error_free(*error);
    *error = NULL;
}
