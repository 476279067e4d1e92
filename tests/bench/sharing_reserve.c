/* What a reserve costs: a small one in socket round trips, a large one against fresh pages. */
#include "tests/bench/baseline.h"
#include "tests/bench/sharing.h"

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SMALL_SIZE = 4096,
    LIVE_REGIONS = 10000,
    BLOCKS = 41,
    BLOCK_LENGTH = 500,
    LARGE_ROUNDS = 9
};
#define LARGE_SIZE (256 * MIB)

static double pair_ns(memplan_connection *connection, const memplan_plan *plan)
{
    double start = now_ns();
    for (int i = 0; i < BLOCK_LENGTH; i++)
        release(reserve(connection, plan, NULL));
    return (now_ns() - start) / BLOCK_LENGTH;
}

/* Both times swing with where the scheduler puts the two processes, so the blocks alternate. */
static void compare_with_trips(const char *label, memplan_connection *connection,
                               const memplan_plan *plan)
{
    double pairs[BLOCKS], trips[BLOCKS], ratios[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        trips[i] = socket_round_trip_ns(BLOCK_LENGTH);
        pairs[i] = pair_ns(connection, plan);
        ratios[i] = pairs[i] / trips[i];
    }
    double ratio = median(ratios, BLOCKS);
    printf("  %-22s %5.2f round trips (quartiles %.2f and %.2f; medians %.1f us and %.1f us)\n",
           label, ratio, ratios[BLOCKS / 4], ratios[3 * BLOCKS / 4], median(pairs, BLOCKS) / 1e3,
           median(trips, BLOCKS) / 1e3);
}

void bench_round_trips(void)
{
    static memplan_region *live[LIVE_REGIONS];
    start_daemon("1G", "256M");
    memplan_connection *connection = connect_to_daemon();
    memplan_plan *plan = solve_one(connection, SMALL_SIZE);
    printf("A warm reserve and release, median of %d blocks of %d:\n", BLOCKS, BLOCK_LENGTH);
    compare_with_trips("alone", connection, plan);
    for (int i = 0; i < LIVE_REGIONS; i++)
        live[i] = reserve(connection, plan, NULL);
    compare_with_trips("10,000 regions live", connection, plan);
    for (int i = 0; i < LIVE_REGIONS; i++)
        release(live[i]);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
}

/* Giving the pages back is timed in neither. */
static double fresh_mapping_ns(void)
{
    double start = now_ns();
    void *bytes =
        mmap(NULL, LARGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        err(1, "cannot map fresh pages");
    madvise(bytes, LARGE_SIZE, MADV_NOHUGEPAGE); /* fails only where there are none to refuse */
    memset(bytes, 1, LARGE_SIZE);
    double elapsed = now_ns() - start;
    munmap(bytes, LARGE_SIZE);
    return elapsed;
}

struct timings {
    double reserving[LARGE_ROUNDS], total[LARGE_ROUNDS];
};

static void time_region(struct timings *timings, int round, memplan_connection *connection,
                        const memplan_plan *plan)
{
    double start = now_ns();
    memplan_region *region = reserve(connection, plan, NULL);
    timings->reserving[round] = now_ns() - start;
    memset(memplan_region_data(region), 1, LARGE_SIZE);
    timings->total[round] = now_ns() - start;
    release(region);
}

static void print_speedup(const char *label, struct timings *timings, double baseline)
{
    double total = median(timings->total, LARGE_ROUNDS);
    printf("  %-22s %5.1f times faster (%.1f ms, of which reserving %.1f)\n", label,
           baseline / total, total / 1e6, median(timings->reserving, LARGE_ROUNDS) / 1e6);
}

void bench_pages(void)
{
    start_daemon("1G", "512M");
    memplan_connection *connection = connect_to_daemon();
    memplan_plan *plan = solve_one(connection, LARGE_SIZE);
    double fresh[LARGE_ROUNDS];
    struct timings cold, warm;
    for (int round = 0; round < LARGE_ROUNDS; round++) {
        fresh[round] = fresh_mapping_ns();
        time_region(&cold, round, connection, plan);
        time_region(&warm, round, connection, plan);
        trim(connection);
    }
    double baseline = median(fresh, LARGE_ROUNDS);
    printf("Reserving and writing 256 MiB, median of %d, against fresh small pages (%.1f ms):\n",
           LARGE_ROUNDS, baseline / 1e6);
    print_speedup("warm", &warm, baseline);
    print_speedup("cold", &cold, baseline);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
}
