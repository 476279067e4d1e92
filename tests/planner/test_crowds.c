/* What first-fit does where very many buffers are live at once: it sieves, and at last samples. */
#include "daemon/planner/placers/classic.h"
#include "daemon/planner/placers/layers.h"
#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/placers/sieve.h"
#include "daemon/planner/verify.h"
#include "proto/array.h"
#include "proto/numbers.h"
#include "tests/planner/reference.h"

static const struct planner_options options = {.capacity = MP_NONE, .time_limit_ms = MP_NONE};

/* Places the first half of the buffers, and returns how many skips the others were given. */
static size_t check_sieve(struct planning *planning, uint64_t seed)
{
    const struct mp_problem *problem = planning->problem;
    MP_AUTO_FREE struct sort_item *order = mp_new_array(2 * problem->count, sizeof *order);
    struct occupancy *occupancy = occupancy_new(planning);
    struct mp_error error;
    assert_true(order && occupancy);
    classic_sort(problem, COMPACT, order);
    size_t count = 0, skips = 0;
    for (size_t k = 0; k < problem->count; k++)
        if (has_pieces(&planning->sections, order[k].index))
            order[count++] = order[k];
    size_t placed = count / 2;
    for (size_t k = 0; k < placed; k++) {
        uint64_t *offset = &planning->trial[order[k].index];
        *offset = 0;
        assert_true(occupancy_find(occupancy, order[k].index, offset, &error) &&
                    occupancy_add(occupancy, order[k].index, *offset, &error));
    }

    struct sieve *sieve = sieve_new(planning, order, placed, count - placed);
    assert_non_null(sieve);
    for (size_t k = placed; k < count; k++) {
        for (size_t other = 0; other < placed; other += 7) {
            uint64_t from = align_up(planning->trial[order[other].index],
                                     problem->buffers[order[k].index].alignment);
            uint64_t clear = from, skipped = sieve_skip(sieve, k - placed, from);
            assert_true(occupancy_find(occupancy, order[k].index, &clear, &error));
            assert_for_seed(seed, from <= skipped && skipped <= clear);
            skips += skipped > from;
        }
    }
    sieve_free(sieve);
    occupancy_free(occupancy);
    return skips;
}

static void a_sieve_skips_no_free_place(void **state)
{
    (void)state;
    size_t skips = 0;
    for (uint64_t seed = 0; seed < (uint64_t)8 * FEATURE_SETS; seed++) {
        struct mp_problem problem = random_problem(seed, 400);
        struct planning planning;
        struct mp_error error;
        assert_true(planning_begin(&planning, &problem, &options, &error));
        skips += check_sieve(&planning, seed);
        planning_clear(&planning);
        mp_problem_clear(&problem);
    }
    assert_true(skips > 10000);
}

static uint64_t verified_peak(const struct mp_problem *problem, uint64_t budget)
{
    struct planning planning;
    struct mp_error error;
    uint64_t peak = 0;
    assert_true(planning_begin(&planning, problem, &options, &error) &&
                plan_first_fit_within(&planning, COMPACT, budget, &error) &&
                verify_placement(problem, planning.best, &peak, &error));
    planning_clear(&planning);
    return peak;
}

static void sampled_plans_are_sound_and_close(void **state)
{
    (void)state;
    size_t changed = 0;
    for (uint64_t seed = 0; seed < (uint64_t)2 * FEATURE_SETS; seed++) {
        struct mp_problem problem = random_problem(seed, 2000);
        uint64_t exact = verified_peak(&problem, MP_NONE), sampled = verified_peak(&problem, 0);
        assert_for_seed(seed, sampled <= exact + exact / 4);
        changed += sampled != exact;
        mp_problem_clear(&problem);
    }
    assert_true(changed > 0);
}

static void layered_plans_are_sound(void **state)
{
    (void)state;
    size_t offered = 0;
    for (uint64_t seed = 0; seed < (uint64_t)2 * FEATURE_SETS; seed++) {
        struct mp_problem problem = random_problem(seed, 2000);
        struct planning planning;
        struct mp_error error;
        uint64_t peak = 0;
        bool is_fair = false;
        assert_true(planning_begin(&planning, &problem, &options, &error) &&
                    plan_layers(&planning, 10 << seed % 5, &is_fair, &error));
        assert_for_seed(seed, is_fair == (planning.peak != MP_NONE));
        assert_for_seed(seed, !is_fair || verify_placement(&problem, planning.best, &peak, &error));
        offered += is_fair;
        planning_clear(&planning);
        mp_problem_clear(&problem);
    }
    assert_true(offered > 0);
}

/* Each buffer leaves a hole below the next, so the one list outgrows what a coarse one keeps. */
static void forgetting_holes_is_sound(void **state)
{
    (void)state;
    struct mp_problem problem = {0};
    struct mp_error error;
    const uint64_t count = 140000;
    for (uint64_t i = 0; i <= count; i++) {
        struct mp_buffer buffer = {.upper = 1, .size = 3, .alignment = 4, .pin = MP_NONE};
        if (i == count)
            buffer.size = buffer.alignment = 1;
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
    }
    assert_true(mp_problem_check(&problem, &error));
    assert_true(verified_peak(&problem, 0) <= 4 * count);
    mp_problem_clear(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sieve_skips_no_free_place),
        cmocka_unit_test(sampled_plans_are_sound_and_close),
        cmocka_unit_test(layered_plans_are_sound),
        cmocka_unit_test(forgetting_holes_is_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
