/*
 * Plans each CSV with a fast pool of half its bound and a slow one without a limit, beside
 * largest-first: first-fit by falling size into the fast pool, and the rest planned as usual.
 */
#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/planner.h"
#include "daemon/planner/verify_pools.h"
#include "proto/array.h"
#include "tests/bench/sharing_trace.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const struct planner_options options = {NULL, MP_NONE, MP_NONE, 2};
static struct mp_error error;

static void require(bool succeeded)
{
    if (!succeeded)
        errx(1, "%s", error.code == MP_OK ? "out of memory" : error.message);
}

static void *new_array(size_t count, size_t item_size)
{
    void *array = mp_new_array(count, item_size);
    require(array != NULL);
    return array;
}

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static uint64_t spill_of_largest_first(const struct mp_problem *problem, uint64_t capacity)
{
    struct planning planning;
    require(planning_begin(&planning, problem, &options, &error));
    struct occupancy *occupancy = occupancy_new(&planning);
    require(occupancy != NULL);
    MP_AUTO_FREE struct sort_item *order = new_array(2 * problem->count, sizeof *order);
    classic_sort(problem, COMPACT, order);
    struct mp_problem rest = {0};
    uint64_t spill = 0;
    for (size_t k = 0; k < problem->count; k++) {
        struct mp_buffer buffer = problem->buffers[order[k].index];
        uint64_t offset = 0;
        if (buffer.size == 0)
            break;
        require(occupancy_find(occupancy, order[k].index, &offset, &error));
        bool fits = offset + buffer.size <= capacity;
        require(fits ? occupancy_add(occupancy, order[k].index, offset, &error)
                     : mp_problem_add(&rest, NULL, 0, buffer, &error));
        spill += fits ? 0 : buffer.size;
    }
    struct plan plan;
    require(planner_plan(&rest, &options, &plan, &error));
    free(plan.offsets);
    mp_problem_clear(&rest);
    occupancy_free(occupancy);
    planning_clear(&planning);
    return spill;
}

static void compare(const char *name, const struct mp_problem *problem)
{
    uint64_t bound = 0;
    require(planner_bound(problem, &bound, &error));
    struct mp_pools pools = {2, {{"fast", bound / 2}, {"slow", MP_NONE}}};
    MP_AUTO_FREE uint8_t *required = new_array(problem->count, sizeof *required);
    MP_AUTO_FREE uint64_t *accesses = new_array(problem->count, sizeof *accesses);
    for (size_t i = 0; i < problem->count; i++) {
        required[i] = MP_NO_POOL;
        accesses[i] = 1;
    }
    struct pooling pooling = {&pools, required, accesses};
    struct plan plan;
    double start = cpu_seconds();
    require(plan_pools(problem, &pooling, &options, &plan, &error));
    double middle = cpu_seconds();
    uint64_t greedy = spill_of_largest_first(problem, bound / 2);
    double end = cpu_seconds();
    struct pool_totals totals;
    require(verify_pools(problem, &pooling, plan.pools, plan.offsets, &totals, &error));
    printf("%-28s %9zu %15" PRIu64 " %8.4f %7.2f | %8.4f %7.2f\n", name, problem->count,
           totals.spill, (double)totals.spill / (double)plan.spill_bound, middle - start,
           (double)greedy / (double)totals.spill, end - middle);
    free(plan.offsets);
    free(plan.pools);
}

int main(int argc, char **argv)
{
    printf("%-28s %9s %15s %8s %7s | largest-first: its spill / ours, CPU s\n", "problem",
           "buffers", "spill", "/ bound", "CPU s");
    for (int k = 1; k < argc; k++) {
        struct trace trace;
        read_traces(&trace, 1, &argv[k], 1);
        struct mp_problem problem = {0};
        for (const struct traced_buffer *b = trace.buffers; b < trace.buffers + trace.count; b++) {
            struct mp_buffer buffer = {b->size, b->lower, b->upper, 1, MP_NONE};
            require(mp_problem_add(&problem, NULL, 0, buffer, &error));
        }
        require(mp_problem_check(&problem, &error));
        compare(trace.name, &problem);
        mp_problem_clear(&problem);
        free(trace.buffers);
    }
    return 0;
}
