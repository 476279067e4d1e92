/* Times an uncontended begin and end of an op, beside a bare socket round trip. */
#include "tests/bench/baseline.h"

#include <memplan.h>

#include <err.h>
#include <stdio.h>

enum {
    OPS = 1000,
    RUNS = 500,
    TRIPS = 5000,
    ROUNDS = 9
};

/* Each op reads the tensor of the one before, so each has a predecessor and a buffer that dies. */
static memplan_problem *chain(void)
{
    memplan_problem *problem = memplan_problem_new();
    char id[16] = "input";
    memplan_problem_add_tensor(problem, id, 4096, MEMPLAN_KIND_INPUT);
    for (int i = 0; i < OPS; i++) {
        size_t op = memplan_problem_add_op(problem, id);
        memplan_problem_add_input(problem, op, id);
        snprintf(id, sizeof id, "t%d", i);
        memplan_problem_add_tensor(problem, id, 4096,
                                   i + 1 < OPS ? MEMPLAN_KIND_TEMPORARY : MEMPLAN_KIND_OUTPUT);
        memplan_problem_add_output(problem, op, id);
    }
    return problem;
}

static void count_death(void *deaths, size_t index)
{
    (void)index;
    ++*(size_t *)deaths;
}

/* It includes the op's share of starting the run. */
static double op_ns(memplan_participant *participant)
{
    memplan_error *error = NULL;
    size_t deaths = 0;
    double start = now_ns();
    for (int i = 0; i < RUNS && !error; i++) {
        uint64_t run = memplan_next_run(participant);
        memplan_start_run(participant, run, &error);
        for (size_t op = 0; op < OPS && !error; op++) {
            memplan_begin_op(participant, run, op, MEMPLAN_NONE, &error);
            memplan_end_op(participant, op, count_death, &deaths, &error);
        }
    }
    double elapsed = now_ns() - start;
    if (error || deaths != (size_t)RUNS * OPS)
        errx(1, "%s", error ? memplan_error_message(error) : "the deaths do not add up");
    return elapsed / (RUNS * OPS);
}

int main(void)
{
    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect_private(NULL, &error);
    memplan_problem *problem = chain();
    memplan_plan *plan = memplan_solve(connection, problem, NULL, &error);
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, &error);
    memplan_participant *participant = memplan_join(region, &error);
    if (!participant)
        errx(1, "%s", memplan_error_message(error));

    double ops[ROUNDS], trips[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ops[round] = op_ns(participant);
        trips[round] = socket_round_trip_ns(TRIPS);
    }
    double op = median(ops, ROUNDS), trip = median(trips, ROUNDS);
    printf("begin and end of an op  %8.1f ns (median of %d; %.1f to %.1f)\n", op, ROUNDS, ops[0],
           ops[ROUNDS - 1]);
    printf("socket round trip       %8.1f ns (median of %d; %.1f to %.1f)\n", trip, ROUNDS,
           trips[0], trips[ROUNDS - 1]);
    printf("an op costs 1/%.0f of a round trip\n", trip / op);

    memplan_leave(participant, NULL);
    memplan_release(region, NULL);
    memplan_plan_free(plan);
    memplan_problem_free(problem);
    memplan_disconnect(connection);
    return 0;
}
