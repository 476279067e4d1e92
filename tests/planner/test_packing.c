/*
 * The default budget reaches known optima that the fast passes miss. `test_packing COUNT` tries
 * that many problems of each kind, to tell a weaker search from an unlucky one.
 */
#include "daemon/planner/placers/classic.h"
#include "daemon/planner/planner.h"
#include "daemon/planner/strategies/skylines.h"
#include "tests/planner/workloads.h"

static uint64_t problems_per_kind = 8;

static const struct planner_options defaults = {NULL, MP_NONE, MP_NONE, 2, NULL};

static uint64_t peak_without_search(const struct mp_problem *problem)
{
    struct planning planning;
    struct mp_error error;
    assert_true(planning_begin(&planning, problem, &defaults, &error));
    assert_true(plan_skylines(&planning, &error) && plan_best(&planning, &error));
    uint64_t peak = planning.peak;
    planning_clear(&planning);
    return peak;
}

static bool reaches_optimum(const struct workload *workload, uint64_t seed)
{
    struct plan plan;
    struct mp_error error;
    assert_for_seed(seed, planner_plan(&workload->problem, &defaults, &plan, &error));
    assert_for_seed(seed, reference_is_valid(&workload->problem, plan.offsets));
    uint64_t peak = reference_peak(&workload->problem, plan.offsets);
    free(plan.offsets);
    if (peak != workload->optimum)
        print_error("seed %" PRIu64 ": the peak is %" PRIu64 ", and the optimum %" PRIu64 "\n",
                    seed, peak, workload->optimum);
    return peak == workload->optimum;
}

static void check_kind(struct workload (*make)(uint64_t seed))
{
    uint64_t hard = 0, missed = 0;
    for (uint64_t seed = 0; hard < problems_per_kind && seed < 2 * problems_per_kind; seed++) {
        struct workload workload = make(seed);
        if (peak_without_search(&workload.problem) > workload.optimum) {
            hard++;
            missed += !reaches_optimum(&workload, seed);
        }
        mp_problem_clear(&workload.problem);
    }
    assert_int_equal(missed, 0);
    /* If the fast passes come to solve most of a kind, it no longer tests the search. */
    assert_int_equal(hard, problems_per_kind);
}

static void tight_tilings(void **state)
{
    (void)state;
    check_kind(tiling_workload);
}

static void tilings_with_pins_and_alignment(void **state)
{
    (void)state;
    check_kind(pinned_tiling_workload);
}

static void training_steps(void **state)
{
    (void)state;
    check_kind(training_workload);
}

static void decoding_loops(void **state)
{
    (void)state;
    check_kind(decoding_workload);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        problems_per_kind = strtoull(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tight_tilings),
        cmocka_unit_test(tilings_with_pins_and_alignment),
        cmocka_unit_test(training_steps),
        cmocka_unit_test(decoding_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
