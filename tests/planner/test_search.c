/*
 * The search against exhaustive answers. `test_search FIRST COUNT` tries other seeds, as is wise
 * after changing a deduction.
 */
#include "daemon/planner/planner.h"
#include "daemon/planner/search/race.h"
#include "daemon/planner/search/search.h"
#include "tests/planner/puzzles.h"

enum {
    MOST_BUFFERS = 8,
    AMPLE_WORK = 100000000,
    WORK_PER_JIGSAW = 1000000,
    SEEDS_PER_JIGSAW = 8,
};

static uint64_t first_seed, seed_count = (uint64_t)100 * FEATURE_SETS;

/* The default budget gives up early on the last bytes of padding. This limit is never reached. */
static const struct planner_options minimise = {NULL, MP_NONE, AN_HOUR_MS, 1, NULL};

static void check_offsets(const struct mp_problem *problem, const uint64_t *offsets,
                          uint64_t target, uint64_t seed)
{
    assert_for_seed(seed, reference_is_valid(problem, offsets));
    assert_for_seed(seed, reference_peak(problem, offsets) <= target);
}

static void check_auto(const struct mp_problem *problem, uint64_t optimum, uint64_t seed)
{
    struct planner_options options = minimise;
    struct plan plan;
    struct mp_error error;
    assert_for_seed(seed, planner_plan(problem, &options, &plan, &error));
    check_offsets(problem, plan.offsets, optimum, seed);
    assert_for_seed(seed, plan.peak == optimum && plan.bound == optimum && plan.optimal);
    free(plan.offsets);

    options.capacity = optimum;
    assert_for_seed(seed, planner_plan(problem, &options, &plan, &error));
    check_offsets(problem, plan.offsets, optimum, seed);
    assert_for_seed(seed, plan.bound <= optimum);
    free(plan.offsets);

    if (optimum == 0)
        return;
    options.capacity = optimum - 1;
    assert_for_seed(seed, !planner_plan(problem, &options, &plan, &error));
    assert_for_seed(seed, error.code == MP_NO_FIT);
}

/* Returns the outcome, having checked any plan. */
static enum search_outcome aim_at(struct search *search, const struct mp_problem *problem,
                                  uint64_t target, uint64_t work, uint64_t seed)
{
    search_aim(search, target);
    enum search_outcome outcome = search_run(search, search_work(search) + work);
    if (outcome == SEARCH_FOUND)
        check_offsets(problem, search_offsets(search), target, seed);
    return outcome;
}

/* The cheap passes find most optima first, so these go round them. Returns the proofs needed. */
static size_t check_search_and_race(const struct mp_problem *problem, uint64_t optimum,
                                    uint64_t seed)
{
    struct planning planning;
    struct blocks blocks;
    struct mp_error error;
    begin_poorly(&planning, problem, &minimise);
    assert_true(blocks_build(&blocks, &planning, &error));
    struct search *search = search_new(&blocks, seed);
    assert_non_null(search);
    bool needs_proof = planning.proved < optimum;
    if (needs_proof)
        assert_for_seed(seed,
                        aim_at(search, problem, optimum - 1, AMPLE_WORK, seed) == SEARCH_EXHAUSTED);
    for (uint64_t target = optimum; target < optimum + 3; target++)
        assert_for_seed(seed, aim_at(search, problem, target, AMPLE_WORK, seed) == SEARCH_FOUND);
    search_free(search);
    blocks_clear(&blocks);

    assert_true(plan_by_race(&planning, &error));
    check_offsets(problem, planning.best, optimum, seed);
    assert_for_seed(seed, planning.proved == optimum);
    planning_clear(&planning);
    return needs_proof;
}

static void small_problems_end_at_the_proved_optimum(void **state)
{
    (void)state;
    size_t proofs = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        struct mp_problem problem = seed / FEATURE_SETS % 4 ? crowded_problem(seed, MOST_BUFFERS)
                                                            : random_problem(seed, MOST_BUFFERS);
        uint64_t optimum = reference_optimum(&problem);
        check_auto(&problem, optimum, seed);
        proofs += check_search_and_race(&problem, optimum, seed);
        mp_problem_clear(&problem);
    }
    assert_true(proofs > seed_count / 10);
}

/* These are long enough for restarts, windows and independent parts. */
static void a_jigsaw_is_never_called_impossible(void **state)
{
    (void)state;
    uint64_t count = seed_count / SEEDS_PER_JIGSAW, solved = 0;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        uint64_t height = 8 + seed % 13, steps = 4 + seed % 97;
        struct mp_problem problem = jigsaw_problem(seed, height, steps);
        struct planning planning;
        struct blocks blocks;
        struct mp_error error;
        begin_poorly(&planning, &problem, &minimise);
        assert_for_seed(seed, planning.proved == height);
        assert_true(blocks_build(&blocks, &planning, &error));
        struct search *search = search_new(&blocks, seed);
        assert_non_null(search);
        enum search_outcome outcome = aim_at(search, &problem, height, WORK_PER_JIGSAW, seed);
        assert_for_seed(seed, outcome != SEARCH_EXHAUSTED);
        solved += outcome == SEARCH_FOUND;
        search_free(search);
        blocks_clear(&blocks);
        planning_clear(&planning);
        mp_problem_clear(&problem);
    }
    assert_true(solved > count / 10);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_problems_end_at_the_proved_optimum),
        cmocka_unit_test(a_jigsaw_is_never_called_impossible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
