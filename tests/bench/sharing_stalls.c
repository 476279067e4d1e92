/* How long one client's small reserves take while another gives the daemon a long job. */
#include "tests/bench/baseline.h"
#include "tests/bench/sharing.h"

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALL_SIZE = 64 << 10,
    PERIOD_NS = 2000000,
    MAX_SAMPLES = 100000,
    SEARCH_BUFFERS = 2000,
    SEARCH_STEPS = 400,
    SEARCH_MS = 2000
};

/* Shared with the process that does the job. Each is 0 until then. */
struct job {
    _Atomic double start, end;
};

static void commit(memplan_connection *connection, struct job *job)
{
    memplan_plan *plan = solve_one(connection, 4096 * MIB);
    job->start = now_ns();
    reserve(connection, plan, NULL);
    job->end = now_ns();
}

/* Odd sizes and mixed alignments put the bound out of reach, so the search uses all its time. */
static void search(memplan_connection *connection, struct job *job)
{
    unsigned seed = 1;
    memplan_problem *problem = memplan_problem_new();
    for (int i = 0; i < SEARCH_BUFFERS; i++) {
        uint64_t lower = (uint64_t)rand_r(&seed) % SEARCH_STEPS;
        uint64_t upper = lower + 1 + (uint64_t)rand_r(&seed) % (SEARCH_STEPS / 4);
        size_t index = memplan_problem_add_buffer(problem, NULL, 1 + (uint64_t)rand_r(&seed) % MIB,
                                                  lower, upper);
        memplan_problem_set_alignment(problem, index, MIB >> rand_r(&seed) % 8);
    }
    memplan_options *options = memplan_options_new();
    memplan_options_set_time_limit(options, SEARCH_MS);
    job->start = now_ns();
    memplan_plan *plan = solve(connection, problem, options);
    job->end = now_ns();
    if (memplan_plan_is_optimal(plan))
        errx(1, "the search proved its plan minimal; this benchmark needs a harder problem");
}

static void sleep_until(double time_ns)
{
    long long time = (long long)time_ns;
    struct timespec until = {time / 1000000000, time % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* A reserve is timed from when it was due, so that a stall counts against all that it delays. */
static void measure(const char *label, void (*work)(memplan_connection *, struct job *),
                    const char *cache)
{
    static double delays[MAX_SAMPLES];
    start_daemon("5G", cache);
    memplan_connection *connection = connect_to_daemon();
    memplan_plan *plan = solve_one(connection, SMALL_SIZE);
    release(reserve(connection, plan, NULL));
    struct job *job = map_shared(sizeof *job);
    pid_t worker = fork_worker();
    if (worker == 0) {
        work(connect_to_daemon(), job);
        _exit(0);
    }

    size_t count = 0;
    double first = now_ns(), longest_call = 0;
    for (long tick = 0; count < MAX_SAMPLES && !has_ended(worker); tick++) {
        double due = first + (double)tick * PERIOD_NS;
        sleep_until(due);
        double sent = now_ns();
        memplan_region *region = reserve(connection, plan, NULL);
        double done = now_ns();
        if (job->start > 0 && (job->end == 0 || due < job->end)) {
            delays[count++] = done - due;
            longest_call = done - sent > longest_call ? done - sent : longest_call;
        }
        release(region);
    }
    double usual = median(delays, count), slowest = delays[count ? count - 1 : 0];
    double length = job->end - job->start;
    printf("  %-22s 1/%.0f of the job (%.2f ms of %.0f; longest call %.2f; median of %zu, %.2f)\n",
           label, length / slowest, slowest / 1e6, length / 1e6, longest_call / 1e6, count,
           usual / 1e6);
    munmap(job, sizeof *job);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
}

void bench_stalls(void)
{
    printf("The slowest reserve of 64 KiB, one every %d ms, during another client's job:\n",
           PERIOD_NS / 1000000);
    /* With no cache, each small reserve needs pages committed too. */
    measure("warm, 4 GiB commit", commit, "1G");
    measure("cold, 4 GiB commit", commit, "0");
    measure("warm, hard search", search, "1G");
    measure("cold, hard search", search, "0");
}
