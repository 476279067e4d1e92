/* What others' waiting costs a reserve and release. */
#include "tests/bench/baseline.h"
#include "tests/bench/sharing.h"

#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CONNECTIONS = 30,
    WAITERS = 3000,
    ROUNDS = 9,
    PAIRS = 2000,
    FOREVER_MS = 1000000,
};

enum cause {
    FOR_A_SLOT,
    FOR_THE_BUDGET,
    FOR_A_NAME
};

/* Named and in a group of its own, so that it meets each kind of waiter. */
static double lease_ns(memplan_connection *connection, const memplan_plan *plan)
{
    memplan_options *options = memplan_options_new();
    memplan_options_set_group(options, "leases", 1);
    double start = now_ns();
    for (int i = 0; i < PAIRS; i++) {
        memplan_region *region = memplan_reserve(connection, plan, "lease", options, NULL);
        if (!region)
            errx(1, "a lease was refused");
        release(region);
    }
    memplan_options_free(options);
    return (now_ns() - start) / PAIRS;
}

static void await_waiters(memplan_connection *connection, uint64_t count)
{
    for (uint64_t waiters = UINT64_MAX; waiters != count; usleep(1000)) {
        memplan_table *status = memplan_status(connection, NULL);
        waiters = memplan_table_number(status, 0, "waiters");
        memplan_table_free(status);
    }
}

static void compare_with_none(const char *label, enum cause cause)
{
    static memplan_request *requests[WAITERS];
    start_daemon("64M", "16M");
    memplan_connection *connection = connect_to_daemon(), *others[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++)
        others[i] = connect_to_daemon();
    memplan_plan *small = solve_one(connection, 4096), *large = solve_one(connection, 40 * MIB);
    memplan_options *options = memplan_options_new();
    memplan_options_set_wait(options, FOREVER_MS);
    if (cause == FOR_A_SLOT)
        memplan_options_set_group(options, "busy", 1);
    /* It also lets the leases pass those who wait for the budget. */
    memplan_region *obstacle = reserve(connection, large, options);

    double ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double alone = lease_ns(connection, small);
        for (int i = 0; i < WAITERS; i++)
            requests[i] =
                cause == FOR_A_NAME
                    ? memplan_request_attach(others[i % CONNECTIONS], "absent", options, NULL)
                    : memplan_request_reserve(others[i % CONNECTIONS], large, NULL, options, NULL);
        await_waiters(connection, WAITERS);
        ratios[round] = lease_ns(connection, small) / alone;
        for (int i = 0; i < WAITERS; i++)
            memplan_request_cancel(requests[i]);
        await_waiters(connection, 0);
    }
    printf("  %-22s %5.2f times\n", label, median(ratios, ROUNDS));

    release(obstacle);
    memplan_options_free(options);
    memplan_plan_free(small);
    memplan_plan_free(large);
    for (int i = 0; i < CONNECTIONS; i++)
        memplan_disconnect(others[i]);
    memplan_disconnect(connection);
}

void bench_waiters(void)
{
    /* Each request has descriptors to poll. */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    printf("A reserve and release beside %d waiters, against one alone, median of %d:\n", WAITERS,
           ROUNDS);
    compare_with_none("waiting for a slot", FOR_A_SLOT);
    compare_with_none("for the budget", FOR_THE_BUDGET);
    compare_with_none("for a name", FOR_A_NAME);
}
