/* The choice of pools, held against brute force and against largest-first. */
#include "daemon/planner/planner.h"
#include "proto/array.h"
#include "proto/numbers.h"
#include "tests/planner/reference.h"

enum {
    MOST_BUFFERS = 400,
    TINY = 7,
    MOST_POOLS = 3,
};

static const struct planner_options defaults = {NULL, MP_NONE, MP_NONE, 1};

struct pooled {
    struct mp_problem problem;
    struct mp_pools pools;
    uint8_t required[MOST_BUFFERS];
    uint64_t accesses[MOST_BUFFERS];
};

static struct pooled with_pools(struct mp_problem problem, const uint64_t *capacities, size_t count)
{
    struct pooled c = {problem};
    struct mp_error error;
    for (size_t pool = 0; pool < count; pool++)
        assert_true(mp_pools_add(&c.pools, &"pqrstuvwxyzklmno"[pool], 1, capacities[pool], &error));
    memset(c.required, MP_NO_POOL, sizeof c.required);
    for (size_t i = 0; i < MOST_BUFFERS; i++)
        c.accesses[i] = 1;
    return c;
}

static uint64_t bound_of(const struct mp_problem *problem)
{
    uint64_t bound = 0;
    struct mp_error error;
    assert_true(planner_bound(problem, &bound, &error));
    return bound;
}

static struct pooled random_case(uint64_t seed, size_t most)
{
    struct mp_problem problem = random_problem(seed, most);
    uint64_t state = seed, bound = bound_of(&problem), capacities[MOST_POOLS];
    size_t count = 2 + random_below(&state, 2);
    for (size_t pool = 0; pool < count; pool++)
        capacities[pool] = bound / 4 + random_below(&state, bound * 3 / 4 + 1);
    if (most > TINY || random_below(&state, 2))
        capacities[count - 1] = MP_NONE;
    struct pooled c = with_pools(problem, capacities, count);
    for (size_t i = 0; i < problem.count; i++) {
        const struct mp_buffer *buffer = &problem.buffers[i];
        size_t pool = random_below(&state, count);
        c.accesses[i] = random_below(&state, 5);
        if (buffer->pin != MP_NONE && buffer->pin + buffer->size > capacities[pool])
            pool = count - 1;
        if (buffer->pin != MP_NONE || random_below(&state, most) == 0)
            c.required[i] = (uint8_t)pool;
    }
    return c;
}

static bool plan_case(const struct pooled *c, const struct planner_options *options,
                      struct plan *plan, struct mp_error *error)
{
    struct pooling pooling = {&c->pools, c->required, c->accesses};
    return plan_pools(&c->problem, &pooling, options, plan, error);
}

static void free_plan(struct plan *plan)
{
    free(plan->offsets);
    free(plan->pools);
}

static bool is_sound(const struct pooled *c, const struct plan *plan)
{
    uint64_t peaks[MP_MAX_POOLS] = {0}, traffic[MP_MAX_POOLS] = {0}, peak = 0, spill = 0;
    bool sound = true;
    for (size_t i = 0; i < c->problem.count; i++) {
        const struct mp_buffer *buffer = &c->problem.buffers[i];
        uint8_t pool = plan->pools[i];
        assert_true(pool < c->pools.count);
        sound &= c->required[i] == MP_NO_POOL || c->required[i] == pool;
        sound &= buffer->pin == MP_NONE || buffer->pin == plan->offsets[i];
        sound &= plan->offsets[i] % buffer->alignment == 0;
        for (size_t k = 0; k < i; k++)
            sound &= plan->pools[k] != pool || !reference_collide(&c->problem, plan->offsets, i, k);
        peaks[pool] = larger(peaks[pool], buffer->size ? plan->offsets[i] + buffer->size : 0);
        traffic[pool] += buffer->size * c->accesses[i];
    }
    for (size_t pool = 0; pool < c->pools.count; pool++) {
        sound &= peaks[pool] == plan->pool_peaks[pool] && traffic[pool] == plan->pool_traffic[pool];
        sound &= peaks[pool] <= c->pools.items[pool].capacity;
        peak += peaks[pool];
        spill += pool > 0 ? traffic[pool] : 0;
    }
    return sound && plan->peak == peak && plan->bound <= peak && plan->spill == spill &&
           plan->spill_bound <= spill;
}

static uint64_t optimum_of_set(const struct mp_problem *problem, unsigned set)
{
    struct mp_buffer buffers[TINY];
    struct mp_problem subset = *problem;
    subset.buffers = buffers;
    subset.count = 0;
    for (size_t i = 0; i < problem->count; i++)
        if (set >> i & 1)
            buffers[subset.count++] = problem->buffers[i];
    return reference_optimum(&subset);
}

/* The traffic outside the first pool, outside the first two, and the last pool's peak. */
struct aim {
    uint64_t values[MOST_POOLS];
};

static bool is_lower(struct aim a, struct aim b)
{
    size_t k = 0;
    while (k + 1 < MOST_POOLS && a.values[k] == b.values[k])
        k++;
    return a.values[k] < b.values[k];
}

/* MP_NONE throughout if nothing fits. */
static struct aim brute_force(const struct pooled *c)
{
    size_t count = c->problem.count, pools = c->pools.count == 2 ? 2 : MOST_POOLS, choices = 1;
    uint64_t optima[1 << TINY] = {0};
    for (unsigned set = 1; set < 1U << count; set++)
        optima[set] = optimum_of_set(&c->problem, set);
    for (size_t i = 0; i < count; i++)
        choices *= pools;
    struct aim best = {{MP_NONE, MP_NONE, MP_NONE}};
    for (size_t choice = 0; choice < choices; choice++) {
        struct aim aim = {{0}};
        unsigned sets[MOST_POOLS] = {0};
        bool fits = true;
        for (size_t i = 0, rest = choice; i < count; i++, rest /= pools) {
            sets[rest % pools] |= 1U << i;
            fits &= c->required[i] == MP_NO_POOL || c->required[i] == rest % pools;
            for (size_t k = 0; k < rest % pools; k++)
                aim.values[k] += c->problem.buffers[i].size * c->accesses[i];
        }
        for (size_t pool = 0; pool < pools; pool++) {
            aim.values[2] = optima[sets[pool]];
            fits &= aim.values[2] <= c->pools.items[pool].capacity;
        }
        if (fits && is_lower(aim, best))
            best = aim;
    }
    return best;
}

struct checker {
    struct plan_watcher watcher;
    const struct pooled *pooled;
    uint64_t seen, highest_bound;
    atomic_bool *stop;
};

static void check_loan(struct plan_watcher *watcher, const struct plan *plan,
                       const uint32_t *sequence)
{
    struct checker *checker = (struct checker *)watcher;
    assert_null(sequence);
    assert_true(is_sound(checker->pooled, plan));
    checker->seen++;
    checker->highest_bound = larger(checker->highest_bound, plan->spill_bound);
    if (checker->stop)
        *checker->stop = true;
}

static void small_problems_agree_with_brute_force(void **unused)
{
    (void)unused;
    size_t refused = 0, spilled = 0;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct pooled c = random_case(seed, TINY);
        struct aim best = brute_force(&c);
        struct checker checker = {{check_loan}, &c};
        struct planner_options options = defaults;
        options.watcher = &checker.watcher;
        struct plan plan;
        struct mp_error error;
        if (plan_case(&c, &options, &plan, &error)) {
            assert_for_seed(seed, is_sound(&c, &plan) && plan.optimal);
            assert_for_seed(seed, plan.spill == best.values[0] && plan.spill_bound == plan.spill);
            assert_for_seed(seed, plan.pool_traffic[2] == best.values[1]);
            assert_for_seed(seed, plan.pool_peaks[c.pools.count - 1] == best.values[2]);
            /* The watcher sees the bound as it was before the complete search. */
            assert_for_seed(seed, checker.seen > 0 && checker.highest_bound <= best.values[0]);
            spilled += plan.spill > 0;
            free_plan(&plan);
        } else {
            assert_for_seed(seed, error.code == MP_NO_FIT && best.values[0] == MP_NONE);
            assert_contains(error.message, "step");
            refused++;
        }
        mp_problem_clear(&c.problem);
    }
    assert_true(refused > 50 && spilled > 500);
}

static void larger_problems_are_sound_and_the_same_on_any_threads(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < 2 * (uint64_t)FEATURE_SETS; seed++) {
        struct pooled c = random_case(seed, 200);
        struct planner_options one = defaults;
        one.thrift = 9;
        one.strategy = seed % 5 == 4 ? "chronological" : NULL;
        struct planner_options many = one;
        many.threads = 3;
        struct plan plan, again;
        struct mp_error error;
        assert_for_seed(seed, plan_case(&c, &one, &plan, &error));
        assert_for_seed(seed, plan_case(&c, &many, &again, &error));
        assert_for_seed(seed, is_sound(&c, &plan) && plan.repeatable);
        for (size_t i = 0; i < c.problem.count; i++)
            assert_for_seed(seed,
                            plan.pools[i] == again.pools[i] && plan.offsets[i] == again.offsets[i]);
        free_plan(&plan);
        free_plan(&again);
        mp_problem_clear(&c.problem);
    }
}

/* Threes of buffers, too many to try every choice: a large one that is live beside two others. */
static struct mp_problem threes(size_t count)
{
    struct mp_problem problem = {0};
    struct mp_error error;
    for (uint64_t i = 0; i < 3 * count; i++) {
        struct mp_buffer buffer = {i % 3 ? 50 : 60, i / 3, i / 3 + 1, 1, MP_NONE};
        assert_true(mp_problem_add(&problem, NULL, 0, buffer, &error));
    }
    assert_true(mp_problem_check(&problem, &error));
    return problem;
}

static void expect_spill(struct pooled *c, uint64_t spill, uint64_t spill_bound)
{
    struct planner_options options = defaults;
    options.thrift = 4;
    struct plan plan;
    struct mp_error error;
    assert_true(plan_case(c, &options, &plan, &error));
    assert_true(is_sound(c, &plan));
    assert_int_equal(plan.spill, spill);
    assert_int_equal(plan.spill_bound, spill_bound);
    free_plan(&plan);
    mp_problem_clear(&c->problem);
}

static void two_small_buffers_beat_the_largest(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(100), (uint64_t[]){100, MP_NONE}, 2);
    expect_spill(&c, 6000, 6000);
}

static void the_bound_knows_that_buffers_cannot_be_split(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(100), (uint64_t[]){99, MP_NONE}, 2);
    expect_spill(&c, 10000, 10000);
}

static void a_short_last_pool_overrules_the_traffic(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(20), (uint64_t[]){100, 60}, 2);
    for (size_t i = 0; i < c.problem.count; i += 3)
        c.accesses[i] = 10;
    expect_spill(&c, 12000, 2000);
}

static void a_choice_that_does_not_pack_is_taken_back(void **unused)
{
    (void)unused;
    /* The bytes of a 60 and a 50 fit, but not with the 50 aligned to 32 and the 60 pinned at 0. */
    struct pooled c = with_pools(threes(20), (uint64_t[]){110, MP_NONE}, 2);
    for (size_t i = 0; i < c.problem.count; i += 3) {
        c.problem.buffers[i].pin = 0;
        c.required[i] = 0;
        c.problem.buffers[i + 1].alignment = 32;
        c.accesses[i + 1] = 2;
    }
    expect_spill(&c, 2000, 1000);
}

static void every_pool_up_to_the_limit_is_used(void **unused)
{
    (void)unused;
    struct mp_buffer buffers[MP_MAX_POOLS];
    uint64_t capacities[MP_MAX_POOLS];
    for (size_t i = 0; i < MP_MAX_POOLS; i++) {
        buffers[i] = (struct mp_buffer){10, 0, 1, 1, MP_NONE};
        capacities[i] = 10;
    }
    struct pooled c = with_pools(listed_problem(buffers, MP_MAX_POOLS), capacities, MP_MAX_POOLS);
    expect_spill(&c, 150, 150);
}

static void expect_refusal(const struct pooled *c, enum mp_code code, const char *words)
{
    struct planner_options options = defaults;
    options.thrift = 6;
    struct plan plan;
    struct mp_error error;
    assert_false(plan_case(c, &options, &plan, &error));
    assert_contains(error.message, words);
    assert_int_equal(error.code, code);
}

static void a_refusal_names_the_pool_the_step_and_the_bytes(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(20), (uint64_t[]){40, 55}, 2);
    expect_refusal(&c, MP_NO_FIT, "pool, \"q\": from step 0 it needs 60 bytes, 5 more");
    c.pools.items[0].capacity = 100;
    expect_refusal(&c, MP_NO_FIT, "pool \"q\", is at least 5 bytes short");
    c.pools.items[0].capacity = c.pools.items[1].capacity = 90;
    expect_refusal(&c, MP_UNDECIDED, "needs 100 bytes in pool \"q\", 10 more");
    c.required[7] = c.required[8] = 0;
    expect_refusal(&c, MP_NO_FIT, "pool \"p\" do not fit: step 2 needs 100 bytes, 10 more");
    c.accesses[1] = MP_MAX_NUMBER / 50;
    expect_refusal(&c, MP_INVALID, "total traffic");
    c.problem.buffers[0].pin = 0;
    expect_refusal(&c, MP_INVALID, "pinned offset but no pool");
    mp_problem_clear(&c.problem);
}

static void peaks_that_add_up_past_the_limit_are_refused(void **unused)
{
    (void)unused;
    struct mp_buffer high = {1, 0, 1, 1, MP_MAX_NUMBER - 8};
    struct pooled c = with_pools(PROBLEM_OF(high, high), (uint64_t[]){MP_NONE, MP_NONE}, 2);
    c.required[0] = 0;
    c.required[1] = 1;
    expect_refusal(&c, MP_INVALID, "peaks add up");
    mp_problem_clear(&c.problem);
}

static void stopping_and_time_limits_give_the_plan_so_far(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(100), (uint64_t[]){100, MP_NONE}, 2);
    atomic_bool stop = false;
    struct planner_progress progress = {MP_NONE, 0};
    struct checker checker = {{check_loan}, &c, .stop = &stop};
    const struct planner_options ways[] = {
        {NULL, MP_NONE, MP_NONE, 1, &stop, &progress, &checker.watcher},
        {NULL, MP_NONE, 0, 1, NULL, &progress},
    };
    struct plan plan;
    struct mp_error error;
    for (size_t k = 0; k < MP_COUNT_OF(ways); k++) {
        assert_true(plan_case(&c, &ways[k], &plan, &error));
        assert_true(is_sound(&c, &plan) && !plan.repeatable);
        assert_int_equal(progress.peak, plan.peak);
        free_plan(&plan);
    }
    assert_false(plan_case(&c, &ways[0], &plan, &error));
    assert_int_equal(error.code, MP_UNDECIDED);
    mp_problem_clear(&c.problem);
}

static void count_loan(struct plan_watcher *watcher, const struct plan *plan,
                       const uint32_t *sequence)
{
    (void)plan, (void)sequence;
    ((struct checker *)watcher)->seen++;
}

static void many_buffers_get_a_quick_plan_before_the_last(void **unused)
{
    (void)unused;
    struct pooled c = with_pools(threes(7000), (uint64_t[]){100, MP_NONE}, 2);
    MP_AUTO_FREE uint8_t *required = mp_new_array(c.problem.count, sizeof *required);
    MP_AUTO_FREE uint64_t *accesses = mp_new_array(c.problem.count, sizeof *accesses);
    for (size_t i = 0; required && accesses && i < c.problem.count; i++) {
        required[i] = MP_NO_POOL;
        accesses[i] = 1;
    }
    struct checker checker = {{count_loan}};
    struct planner_options options = {NULL,       MP_NONE, MP_NONE, 1, .watcher = &checker.watcher,
                                      .thrift = 6};
    struct pooling pooling = {&c.pools, required, accesses};
    struct plan plan;
    struct mp_error error;
    assert_true(plan_pools(&c.problem, &pooling, &options, &plan, &error));
    assert_true(checker.seen > 1);
    free_plan(&plan);
    mp_problem_clear(&c.problem);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_problems_agree_with_brute_force),
        cmocka_unit_test(larger_problems_are_sound_and_the_same_on_any_threads),
        cmocka_unit_test(two_small_buffers_beat_the_largest),
        cmocka_unit_test(the_bound_knows_that_buffers_cannot_be_split),
        cmocka_unit_test(a_short_last_pool_overrules_the_traffic),
        cmocka_unit_test(a_choice_that_does_not_pack_is_taken_back),
        cmocka_unit_test(every_pool_up_to_the_limit_is_used),
        cmocka_unit_test(a_refusal_names_the_pool_the_step_and_the_bytes),
        cmocka_unit_test(peaks_that_add_up_past_the_limit_are_refused),
        cmocka_unit_test(stopping_and_time_limits_give_the_plan_so_far),
        cmocka_unit_test(many_buffers_get_a_quick_plan_before_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
