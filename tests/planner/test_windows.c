/* Gaps with windows, against answers found byte by byte and by trying every offset. */
#include "tests/planner/reference.h"

#include "daemon/planner/planner.h"
#include "daemon/planner/verify.h"
#include "daemon/planner/verify_pools.h"

enum {
    MOST = 5,
    STEPS = 7,
};

static const struct planner_options defaults = {NULL, MP_NONE, MP_NONE, 1};

/* Lifetimes start anywhere in `steps`. With `as_live`, the gaps that have a window are left out. */
static struct mp_problem with_windows(uint64_t seed, size_t count, uint64_t steps, bool as_live)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++) {
        struct mp_buffer buffer = {random_below(&state, 8), random_below(&state, steps)};
        buffer.upper = buffer.lower + 1 + random_below(&state, 5);
        buffer.alignment = seed & 1 ? 1 + random_below(&state, 3) : 1;
        buffer.pin = MP_NONE;
        if (seed & 2 && random_below(&state, 3) == 0)
            buffer.pin = buffer.alignment * random_below(&state, 5);
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
        for (uint64_t step = buffer.lower; step < buffer.upper; step++) {
            struct mp_gap gap = {step, step + 1, random_below(&state, buffer.size + 1)};
            gap.to = gap.from + random_below(&state, buffer.size - gap.from + 1);
            if (random_below(&state, 2) && !(as_live && mp_has_window(&gap)))
                assert_true(mp_problem_add_gap(&problem, i, gap, &error));
        }
    }
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

static struct mp_problem small_problem(uint64_t seed)
{
    return with_windows(seed, 2 + seed / 4 % (MOST - 1), STEPS - 4, false);
}

/* A bit for each byte that the buffer needs at that step. */
static uint64_t bytes_at(const struct mp_problem *problem, size_t index, uint64_t step)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    for (size_t k = buffer->first_gap; k < buffer->first_gap + buffer->gap_count; k++)
        if (problem->gaps[k].lower == step)
            return (1U << problem->gaps[k].to) - (1U << problem->gaps[k].from);
    return buffer->lower <= step && step < buffer->upper ? (1U << buffer->size) - 1 : 0;
}

static bool suits_earlier(const struct mp_problem *problem, const uint64_t *offsets, size_t index)
{
    const struct mp_buffer *buffer = &problem->buffers[index];
    if (offsets[index] % buffer->alignment ||
        (buffer->pin != MP_NONE && buffer->pin != offsets[index]))
        return false;
    for (size_t k = 0; k < index; k++)
        for (uint64_t step = buffer->lower; step < buffer->upper; step++)
            if (bytes_at(problem, k, step) << offsets[k] & bytes_at(problem, index, step)
                                                               << offsets[index])
                return false;
    return true;
}

static bool is_valid(const struct mp_problem *problem, const uint64_t *offsets)
{
    for (size_t i = 0; i < problem->count; i++)
        if (!suits_earlier(problem, offsets, i))
            return false;
    return true;
}

static bool fits(const struct mp_problem *problem, uint64_t *offsets, size_t index, uint64_t peak)
{
    if (index == problem->count)
        return true;
    const struct mp_buffer *buffer = &problem->buffers[index];
    offsets[index] = buffer->pin == MP_NONE ? 0 : buffer->pin;
    if (buffer->size == 0)
        return fits(problem, offsets, index + 1, peak);
    for (; offsets[index] + buffer->size <= peak; offsets[index]++)
        if (suits_earlier(problem, offsets, index) && fits(problem, offsets, index + 1, peak))
            return true;
    return false;
}

static bool pins_collide(const struct mp_problem *problem)
{
    struct mp_buffer pinned[MOST];
    struct mp_problem only = {pinned, .gaps = problem->gaps};
    for (size_t i = 0; i < problem->count; i++)
        if (problem->buffers[i].pin != MP_NONE)
            pinned[only.count++] = problem->buffers[i];
    return !fits(&only, (uint64_t[MOST]){0}, 0, 20);
}

static void the_verifier_agrees_byte_by_byte(void **unused)
{
    (void)unused;
    size_t valid = 0, trials = 20000;
    for (uint64_t seed = 0, state = 1; seed < trials; seed++) {
        struct mp_problem problem = small_problem(seed);
        struct mp_error error;
        uint64_t offsets[MOST], peak;
        for (size_t i = 0; i < problem.count; i++)
            offsets[i] = problem.buffers[i].pin != MP_NONE
                             ? problem.buffers[i].pin
                             : problem.buffers[i].alignment * random_below(&state, 10);
        bool passed = verify_placement(&problem, offsets, &peak, &error);
        assert_for_seed(seed, passed == is_valid(&problem, offsets));
        valid += passed;
        mp_problem_clear(&problem);
    }
    assert_in_range(valid, trials / 10, trials - trials / 10);
}

static void check_capacities(uint64_t seed, const struct mp_problem *problem, uint64_t optimum)
{
    struct planner_options options = defaults;
    struct plan plan;
    struct mp_error error;
    options.capacity = optimum;
    assert_for_seed(seed, planner_plan(problem, &options, &plan, &error));
    assert_for_seed(seed, plan.peak == optimum && is_valid(problem, plan.offsets));
    free(plan.offsets);
    if (options.capacity-- > 0)
        assert_for_seed(seed,
                        !planner_plan(problem, &options, &plan, &error) && error.code == MP_NO_FIT);
}

static void the_default_is_exact_and_every_strategy_sound(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct mp_problem problem = small_problem(seed);
        struct planner_options options = defaults;
        struct mp_error error;
        uint64_t optimum = 0, offsets[MOST], bound;
        bool is_possible = !pins_collide(&problem);
        while (is_possible && !fits(&problem, offsets, 0, optimum))
            optimum++;
        for (size_t k = 0; (options.strategy = planner_strategy_name(k)); k++) {
            struct plan plan;
            assert_for_seed(seed, planner_plan(&problem, &options, &plan, &error) == is_possible);
            if (!is_possible) {
                assert_for_seed(seed, error.code == MP_INVALID && error.buffer < problem.count);
                continue;
            }
            assert_for_seed(seed, is_valid(&problem, plan.offsets) && plan.bound <= optimum);
            assert_for_seed(seed, plan.peak == reference_peak(&problem, plan.offsets));
            assert_for_seed(seed, k > 0 || (plan.peak == optimum && plan.optimal));
            free(plan.offsets);
        }
        if (is_possible) {
            assert_for_seed(seed, planner_bound(&problem, &bound, &error) && bound <= optimum);
            check_capacities(seed, &problem, optimum);
        }
        mp_problem_clear(&problem);
    }
}

static uint64_t least_spill(const struct mp_problem *problem, uint64_t capacity)
{
    uint64_t least = MP_NONE;
    for (unsigned kept = 0; kept < 1U << problem->count; kept++) {
        struct mp_buffer buffers[MOST];
        struct mp_problem fast = {buffers, .gaps = problem->gaps};
        uint64_t spill = 0;
        for (size_t i = 0; i < problem->count; i++) {
            if (kept >> i & 1)
                buffers[fast.count++] = problem->buffers[i];
            else
                spill += problem->buffers[i].size;
        }
        if (spill < least && fits(&fast, (uint64_t[MOST]){0}, 0, capacity))
            least = spill;
    }
    return least;
}

static void pools_spill_the_least(void **unused)
{
    (void)unused;
    for (uint64_t k = 0; k < 300; k++) {
        uint64_t seed = 4 * k + k % 2, capacity = 5 + k % 7, accesses[MOST];
        struct mp_problem problem = small_problem(seed);
        struct mp_pools pools = {0};
        struct mp_error error;
        assert_true(mp_pools_add(&pools, "fast", 4, capacity, &error));
        assert_true(mp_pools_add(&pools, "slow", 4, MP_NONE, &error));
        uint8_t required[MOST];
        for (size_t i = 0; i < MOST; i++) {
            required[i] = MP_NO_POOL;
            accesses[i] = 1;
        }
        struct pooling pooling = {.pools = &pools, .required = required, .accesses = accesses};
        struct plan plan;
        struct pool_totals totals;
        assert_for_seed(seed, plan_pools(&problem, &pooling, &defaults, &plan, &error));
        assert_for_seed(
            seed, verify_pools(&problem, &pooling, plan.pools, plan.offsets, &totals, &error));
        uint64_t least = least_spill(&problem, capacity);
        assert_for_seed(seed, plan.spill_bound <= least && totals.spill == least);
        free(plan.offsets);
        free(plan.pools);
        mp_problem_clear(&problem);
    }
}

static uint64_t thrifty_peak(struct mp_problem problem)
{
    struct planner_options options = defaults;
    options.thrift = 10;
    struct plan plan;
    struct mp_error error;
    uint64_t peak;
    assert_true(planner_plan(&problem, &options, &plan, &error));
    assert_true(verify_placement(&problem, plan.offsets, &peak, &error));
    free(plan.offsets);
    mp_problem_clear(&problem);
    return peak;
}

static void large_problems_use_the_room_too(void **unused)
{
    (void)unused;
    assert_true(thrifty_peak(with_windows(0, 10000, 200, false)) <
                thrifty_peak(with_windows(0, 10000, 200, true)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verifier_agrees_byte_by_byte),
        cmocka_unit_test(the_default_is_exact_and_every_strategy_sound),
        cmocka_unit_test(pools_spill_the_least),
        cmocka_unit_test(large_problems_use_the_room_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
