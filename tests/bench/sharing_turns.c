/* The memory that eight workers need when they take turns in one slot, and on malloc. */
#include "tests/bench/sharing.h"
#include "tests/bench/sharing_trace.h"

#include <err.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WORKERS = 8,
    TURNS = 3,
    WAIT_MS = 600000,
    SAMPLE_US = 1000,
    STAT_BLOCK = 512
};

static struct trace traces[WORKERS];
static pid_t workers[WORKERS];
static int arena;

static struct {
    pthread_barrier_t barrier;
    pthread_mutex_t turn; /* on malloc */
    uint64_t peaks[WORKERS], at_start[WORKERS];
    _Atomic uint64_t checked, own_peaks, most_resident;
} * shared;

static void note_resident(uint64_t bytes)
{
    uint64_t most = shared->most_resident;
    while (bytes > most && !atomic_compare_exchange_weak(&shared->most_resident, &most, bytes))
        continue;
}

/* The library keeps the arena's descriptor, and it is this process's only memfd. */
static int find_arena(void)
{
    glob_t links;
    int found = -1;
    glob("/proc/self/fd/*", 0, NULL, &links);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        char target[sizeof "/memfd:"] = "";
        if (readlink(links.gl_pathv[i], target, sizeof target - 1) > 0 &&
            strcmp(target, "/memfd:") == 0)
            found = (int)strtol(basename(links.gl_pathv[i]), NULL, 10);
    }
    globfree(&links);
    return found;
}

static uint64_t arena_bytes(void)
{
    struct stat status;
    if (fstat(arena, &status) < 0)
        err(1, "cannot look at the arena");
    return (uint64_t)status.st_blocks * STAT_BLOCK;
}

/* A process's resident anonymous memory; 0 once it has ended. */
static uint64_t private_bytes(pid_t pid)
{
    char path[32], line[256], *at = line;
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    uint64_t pages[3] = {0}; /* mapped, resident, and resident but shared */
    if (fgets(line, sizeof line, file))
        for (int i = 0; i < 3; i++)
            pages[i] = strtoull(at, &at, 10);
    fclose(file);
    return (pages[1] - pages[2]) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t heap_bytes(void)
{
    uint64_t total = 0;
    for (int i = 0; i < WORKERS; i++) {
        uint64_t bytes = workers[i] ? private_bytes(workers[i]) : 0;
        total += bytes > shared->at_start[i] ? bytes - shared->at_start[i] : 0;
    }
    return total;
}

static uint64_t peak_resident_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss << 10;
}

static void work_in_arena(unsigned worker)
{
    memplan_connection *connection = connect_to_daemon();
    memplan_plan *plan = solve(connection, trace_problem(&traces[worker]), NULL);
    memplan_options *options = memplan_options_new();
    memplan_options_set_group(options, "workers", 1);
    memplan_options_set_wait(options, WAIT_MS);
    shared->peaks[worker] = memplan_plan_peak(plan);
    pthread_barrier_wait(&shared->barrier);
    for (unsigned turn = 0; turn < TURNS; turn++) {
        memplan_region *region = reserve(connection, plan, options);
        shared->checked += replay_trace(&traces[worker], region, turn * WORKERS + worker);
        arena = find_arena();
        note_resident(arena_bytes());
        release(region);
    }
}

/* Nobody leaves before the end, since a worker keeps its heap between turns. */
static void work_on_malloc(unsigned worker)
{
    shared->at_start[worker] = private_bytes(getpid());
    uint64_t before = peak_resident_bytes();
    pthread_barrier_wait(&shared->barrier);
    for (unsigned turn = 0; turn < TURNS; turn++) {
        pthread_mutex_lock(&shared->turn);
        replay_trace(&traces[worker], NULL, turn * WORKERS + worker);
        pthread_mutex_unlock(&shared->turn);
        pthread_barrier_wait(&shared->barrier);
    }
    shared->own_peaks += peak_resident_bytes() - before;
}

/* Returns the most that `resident` was. */
static uint64_t run_workers(void (*work)(unsigned worker), uint64_t (*resident)(void))
{
    shared->most_resident = 0;
    for (unsigned i = 0; i < WORKERS; i++) {
        workers[i] = fork_worker();
        if (workers[i] == 0) {
            work(i);
            _exit(0);
        }
    }
    for (int running = WORKERS; running > 0; usleep(SAMPLE_US)) {
        note_resident(resident());
        for (int i = 0; i < WORKERS; i++)
            if (workers[i] && has_ended(workers[i])) {
                workers[i] = 0;
                running--;
            }
    }
    return shared->most_resident;
}

static void share_state(void)
{
    shared = map_shared(sizeof *shared);
    pthread_barrierattr_t for_barrier;
    pthread_barrierattr_init(&for_barrier);
    pthread_barrierattr_setpshared(&for_barrier, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &for_barrier, WORKERS);
    pthread_mutexattr_t for_mutex;
    pthread_mutexattr_init(&for_mutex);
    pthread_mutexattr_setpshared(&for_mutex, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&shared->turn, &for_mutex);
}

static void print_share(const char *label, uint64_t bytes, uint64_t largest)
{
    printf("  %-44s %8.1f MiB, %.3f times the largest plan\n", label, (double)bytes / MIB,
           (double)bytes / (double)largest);
}

void bench_turns(char **paths, size_t path_count)
{
    read_traces(traces, WORKERS, paths, path_count);
    share_state();
    /* Room to cache every plan at once, so that only reuse keeps the arena small. */
    start_daemon("16G", "16G");
    memplan_connection *connection = connect_to_daemon();
    memplan_plan *plan = solve_one(connection, 1);
    release(reserve(connection, plan, NULL));
    trim(connection);
    arena = find_arena();

    uint64_t in_arena = run_workers(work_in_arena, arena_bytes), largest = 0;
    trim(connection);
    uint64_t on_malloc = run_workers(work_on_malloc, heap_bytes);
    printf("%d workers, %d turns each in one slot, %.1f GiB checked:\n", WORKERS, TURNS,
           (double)shared->checked / (1024 * MIB));
    for (int i = 0; i < WORKERS; i++) {
        printf("    %-42s %8.1f MiB\n", traces[i].name, (double)shared->peaks[i] / MIB);
        largest = shared->peaks[i] > largest ? shared->peaks[i] : largest;
        free(traces[i].buffers);
    }
    print_share("the arena at its greatest", in_arena, largest);
    print_share("malloc, in turns, at its greatest", on_malloc, largest);
    print_share("malloc, the sum of the workers' peaks", shared->own_peaks, largest);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
}
