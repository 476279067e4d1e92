/* The threaded part of `auto`: the same plan with any number of threads, and ending early. */
#include "daemon/planner/planner.h"
#include "daemon/planner/search/race.h"
#include "proto/array.h"
#include "tests/planner/puzzles.h"

#include <pthread.h>
#include <unistd.h>

enum {
    SEEDS = 3 * FEATURE_SETS,
    JIGSAW_HEIGHT = 16,
    JIGSAW_STEPS = 7,
};

static void check_thread_counts(const struct mp_problem *problem, uint64_t capacity, uint64_t seed)
{
    static const unsigned thread_counts[] = {1, 2, 5};
    struct planner_options options[MP_COUNT_OF(thread_counts)];
    struct planning runs[MP_COUNT_OF(thread_counts)];
    for (size_t k = 0; k < MP_COUNT_OF(runs); k++) {
        struct mp_error error;
        options[k] = (struct planner_options){NULL, capacity, MP_NONE, thread_counts[k], NULL};
        begin_poorly(&runs[k], problem, &options[k]);
        assert_for_seed(seed, !planning_is_settled(&runs[k]));
        assert_true(plan_by_race(&runs[k], &error));
        assert_for_seed(seed, runs[k].proved == runs[0].proved);
        assert_for_seed(seed,
                        memcmp(runs[k].best, runs[0].best, problem->count * sizeof(uint64_t)) == 0);
    }
    assert_for_seed(seed, reference_is_valid(problem, runs[0].best));
    for (size_t k = 0; k < MP_COUNT_OF(runs); k++)
        planning_clear(&runs[k]);
}

static void threads_never_change_the_plan(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct mp_problem problem = jigsaw_problem(seed, JIGSAW_HEIGHT, JIGSAW_STEPS);
        check_thread_counts(&problem, seed % 3 ? MP_NONE : JIGSAW_HEIGHT + 1, seed);
        mp_problem_clear(&problem);
    }
}

/* Clashing alignments put the optimum above the bound, and there are far too many orders to try. */
static struct mp_problem endless_problem(void)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    uint64_t state = 0;
    for (uint64_t i = 0; i < 200; i++) {
        struct mp_buffer buffer = {1 + random_below(&state, 1000), i / 10,
                                   i / 10 + 1 + random_below(&state, 20),
                                   100 + random_below(&state, 900), MP_NONE};
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
    }
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

static void check_unfinished(const struct mp_problem *problem, struct plan plan)
{
    assert_true(reference_is_valid(problem, plan.offsets));
    assert_int_equal(plan.peak, reference_peak(problem, plan.offsets));
    assert_true(plan.bound < plan.peak);
    assert_false(plan.optimal);
    assert_false(plan.repeatable);
    free(plan.offsets);
}

struct watcher {
    struct planner_progress progress;
    atomic_bool stop;
    uint64_t peak_seen;
};

static void *stop_after_a_plan(void *argument)
{
    struct watcher *watcher = argument;
    while (watcher->progress.peak == MP_NONE)
        usleep(1000);
    usleep(50000); /* so that the lanes are most likely running */
    watcher->peak_seen = watcher->progress.peak;
    watcher->stop = true;
    return NULL;
}

static void stopping_gives_the_best_plan_so_far(void **state)
{
    (void)state;
    struct mp_problem problem = endless_problem();
    struct watcher watcher = {.progress.peak = MP_NONE};
    struct planner_options options = {NULL, MP_NONE,       AN_HOUR_MS,
                                      3,    &watcher.stop, &watcher.progress};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, stop_after_a_plan, &watcher), 0);
    struct plan plan;
    struct mp_error error;
    assert_true(planner_plan(&problem, &options, &plan, &error));
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(plan.peak <= watcher.peak_seen);
    assert_int_equal(plan.peak, watcher.progress.peak);
    check_unfinished(&problem, plan);
    mp_problem_clear(&problem);
}

static void running_out_of_time_proves_nothing(void **state)
{
    (void)state;
    static const uint64_t limits_ms[] = {0, 1, 50};
    struct mp_problem problem = endless_problem();
    for (size_t k = 0; k < MP_COUNT_OF(limits_ms); k++) {
        /* More threads than the default budget has lanes. */
        struct planner_options options = {NULL, MP_NONE, limits_ms[k], 11, NULL};
        struct plan plan;
        struct mp_error error;
        assert_true(planner_plan(&problem, &options, &plan, &error));
        check_unfinished(&problem, plan);

        options.capacity = plan.bound + (plan.peak - plan.bound) / 4;
        assert_false(planner_plan(&problem, &options, &plan, &error));
        assert_int_equal(error.code, MP_UNDECIDED);
        assert_contains(error.message, "in the time that it had");
    }
    mp_problem_clear(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_never_change_the_plan),
        cmocka_unit_test(stopping_gives_the_best_plan_so_far),
        cmocka_unit_test(running_out_of_time_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
