#include "daemon/planner/verify.h"
#include "proto/array.h"
#include "tests/planner/reference.h"

#include <inttypes.h>

enum {
    SEEDS = 20 * FEATURE_SETS,
    MOST_BUFFERS = 150,
    MOVES = 12,
};

static bool agrees_on_validity(const struct mp_problem *problem, const uint64_t *offsets,
                               uint64_t seed)
{
    struct mp_error error;
    uint64_t peak;
    bool valid = verify_placement(problem, offsets, &peak, &error);
    if (valid != reference_is_valid(problem, offsets))
        fail_msg("seed %" PRIu64 ": %s", seed, valid ? "a fault was missed" : error.message);
    if (valid) {
        assert_int_equal(peak, reference_peak(problem, offsets));
    } else {
        assert_int_equal(error.code, MP_MISPLACED);
        assert_true(error.buffer < problem->count);
    }
    return valid;
}

static void agrees_with_the_reference_when_buffers_are_moved(void **state)
{
    (void)state;
    size_t accepted = 0, refused = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct mp_problem problem = random_problem(seed, MOST_BUFFERS);
        uint64_t offsets[MOST_BUFFERS], random = seed;
        reference_plan(&problem, "compact", offsets);
        assert_true(agrees_on_validity(&problem, offsets, seed));
        for (int move = 0; move < MOVES && problem.count > 0; move++) {
            /* To the very edge of another buffer, where mistakes by one would show. */
            size_t i = random_below(&random, problem.count);
            size_t other = random_below(&random, problem.count);
            uint64_t before = offsets[i];
            uint64_t edge = offsets[other] + (move % 2 ? problem.buffers[other].size : 0);
            offsets[i] = edge - (edge > 0 ? random_below(&random, 2) : 0);
            if (agrees_on_validity(&problem, offsets, seed)) {
                accepted++;
            } else {
                refused++;
                offsets[i] = before;
            }
        }
        mp_problem_clear(&problem);
    }
    assert_true(accepted > SEEDS && refused > SEEDS);
}

static void expect_fault(const struct mp_problem *problem, const uint64_t *offsets, size_t buffer,
                         const char *words)
{
    struct mp_error error;
    uint64_t peak;
    assert_false(verify_placement(problem, offsets, &peak, &error));
    assert_int_equal(error.code, MP_MISPLACED);
    assert_int_equal(error.buffer, buffer);
    assert_contains(error.message, words);
}

static void names_each_kind_of_fault(void **state)
{
    (void)state;
    struct mp_problem problem = PROBLEM_OF({8, 0, 5, 1, MP_NONE}, {8, 3, 9, 4, 16});
    expect_fault(&problem, (uint64_t[]){9, 16}, 1, "\"a\" and \"b\" collide at step 3");
    expect_fault(&problem, (uint64_t[]){MP_NONE, 16}, 0, "has no offset");
    expect_fault(&problem, (uint64_t[]){MP_NONE - 1, 16}, 0, "overflows");
    expect_fault(&problem, (uint64_t[]){0, 18}, 1, "not a multiple of its alignment (4)");
    expect_fault(&problem, (uint64_t[]){0, 20}, 1, "pinned at 16 but placed at 20");
    mp_problem_clear(&problem);
}

/* Enough buffers lie between the two, at other times, to use every level of the live set. */
static void finds_a_collision_across_many_offsets(void **state)
{
    (void)state;
    const size_t count = 270000;
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(count, sizeof *offsets);
    struct mp_problem problem = {0};
    struct mp_error error;
    for (size_t i = 0; i < count; i++) {
        offsets[i] = i;
        struct mp_buffer buffer = {1, i, i + 1, 1, MP_NONE};
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
    }
    problem.buffers[0] = (struct mp_buffer){count, count, count + 2, 1, MP_NONE};
    for (uint64_t lower = count - 1; lower <= count + 1; lower += 2) {
        problem.buffers[count - 1] = (struct mp_buffer){1, lower, count + 2, 1, MP_NONE};
        expect_fault(&problem, offsets, count - 1, "\"0\" and \"269999\" collide");
    }
    mp_problem_clear(&problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_reference_when_buffers_are_moved),
        cmocka_unit_test(names_each_kind_of_fault),
        cmocka_unit_test(finds_a_collision_across_many_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
