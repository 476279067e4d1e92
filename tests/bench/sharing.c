/* Runs the benchmarks of sharing: sharing all|trips|pages|turns|stalls|waiters TRACES... */
#include "tests/bench/sharing.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/memplan-bench-XXXXXX";
static char socket_path[64], lock_path[64];
static pid_t main_pid, daemon_pid;

pid_t fork_worker(void)
{
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

bool has_ended(pid_t child)
{
    int status;
    if (waitpid(child, &status, WNOHANG) == 0)
        return false;
    if (status != 0)
        errx(1, "process %d failed", child);
    return true;
}

void *map_shared(size_t size)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        err(1, "cannot map shared memory");
    return bytes;
}

static void stop_daemon(void)
{
    if (daemon_pid > 0 && kill(daemon_pid, SIGTERM) == 0)
        waitpid(daemon_pid, NULL, 0);
    daemon_pid = 0;
}

void start_daemon(const char *memory, const char *cache)
{
    stop_daemon();
    const char *program = getenv("MEMPLAND");
    if (!program)
        errx(1, "set MEMPLAND to the daemon's path");
    daemon_pid = fork_worker();
    if (daemon_pid == 0) {
        execl(program, "mempland", "--socket", socket_path, "--memory", memory, "--cache", cache,
              NULL);
        err(1, "cannot run %s", program);
    }
    memplan_connection *probe;
    while (!(probe = memplan_connect(socket_path, NULL)) && !has_ended(daemon_pid))
        usleep(1000);
    memplan_disconnect(probe);
}

static void check(const memplan_error *error)
{
    if (error)
        errx(1, "%s", memplan_error_message(error));
}

memplan_connection *connect_to_daemon(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(socket_path, &error);
    check(error);
    return connection;
}

memplan_plan *solve(memplan_connection *connection, memplan_problem *problem,
                    const memplan_options *options)
{
    memplan_error *error = NULL;
    memplan_plan *plan = memplan_solve(connection, problem, options, &error);
    check(error);
    memplan_problem_free(problem);
    return plan;
}

memplan_plan *solve_one(memplan_connection *connection, uint64_t size)
{
    memplan_problem *problem = memplan_problem_new();
    memplan_problem_add_buffer(problem, NULL, size, 0, 1);
    return solve(connection, problem, NULL);
}

memplan_region *reserve(memplan_connection *connection, const memplan_plan *plan,
                        const memplan_options *options)
{
    memplan_error *error = NULL;
    memplan_region *region = memplan_reserve(connection, plan, NULL, options, &error);
    check(error);
    return region;
}

void release(memplan_region *region)
{
    memplan_error *error = NULL;
    memplan_release(region, &error);
    check(error);
}

void trim(memplan_connection *connection)
{
    memplan_error *error = NULL;
    memplan_trim(connection, NULL, &error);
    check(error);
}

static void clean_up(void)
{
    if (getpid() != main_pid)
        return;
    stop_daemon();
    unlink(socket_path);
    unlink(lock_path);
    rmdir(folder);
}

static bool selects(const char *choice, const char *part)
{
    return strcmp(choice, "all") == 0 || strcmp(choice, part) == 0;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: sharing all|trips|pages|turns|stalls|waiters TRACES...");
    if (!mkdtemp(folder))
        err(1, "cannot make %s", folder);
    snprintf(socket_path, sizeof socket_path, "%s/socket", folder);
    snprintf(lock_path, sizeof lock_path, "%s/socket.lock", folder);
    main_pid = getpid();
    atexit(clean_up);
    setvbuf(stdout, NULL, _IOLBF, 0);

    if (selects(argv[1], "trips"))
        bench_round_trips();
    if (selects(argv[1], "pages"))
        bench_pages();
    if (selects(argv[1], "turns"))
        bench_turns(argv + 2, (size_t)argc - 2);
    if (selects(argv[1], "stalls"))
        bench_stalls();
    if (selects(argv[1], "waiters"))
        bench_waiters();
    if (daemon_pid == 0)
        errx(2, "no benchmark is called %s; choose all, trips, pages, turns, stalls or waiters",
             argv[1]);
    return 0;
}
