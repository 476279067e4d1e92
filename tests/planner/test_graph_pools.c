#include "daemon/planner/planner.h"
#include "daemon/planner/verify_pools.h"
#include "tests/planner/graphs.h"

enum {
    SEEDS = 160,
    TINY_SEEDS = 1200,
    MOST_TINY_BASES = 6,
    MOST_TINY_OPS = 4,
    MOST_TINY_SIZE = 3,
};

static const struct planner_options defaults = {
    .capacity = MP_NONE, .time_limit_ms = MP_NONE, .threads = 1};

struct trial {
    uint64_t seed;
    struct graph graph;
    struct mp_pools pools;
    uint8_t required[MOST_GRAPH_BUFFERS];
    uint64_t accesses[MOST_GRAPH_BUFFERS];
};

struct outcome {
    bool planned;
    struct plan plan;
    uint32_t sequence[MOST_OPS];
    struct mp_error error;
};

static void outcome_clear(struct outcome *outcome)
{
    free(outcome->plan.offsets);
    free(outcome->plan.pools);
}

/* Two or three pools, of which the last has no limit. */
static struct trial random_trial(uint64_t seed, enum mp_order order, size_t most_ops,
                                 uint64_t most_size, size_t pool_count)
{
    struct trial trial = {
        seed,
        random_graph(seed % 5 < 2 ? seed | WITH_OVERLAPS : seed, order, most_ops, most_size),
        {pool_count, {{"fast"}, {"next"}, {"slow"}}}};
    uint64_t random = ~seed;
    for (size_t pool = 0; pool < pool_count; pool++)
        trial.pools.items[pool].capacity =
            pool + 1 < pool_count ? 1 + random_below(&random, 2 * most_size) : MP_NONE;
    for (size_t i = 0; i < trial.graph.buffer_count; i++) {
        bool is_bound = random_below(&random, 2 * trial.graph.buffer_count) == 0;
        trial.required[i] = is_bound ? (uint8_t)random_below(&random, pool_count) : MP_NO_POOL;
        trial.accesses[i] = random_below(&random, 4) ? MP_NONE : random_below(&random, 6);
    }
    return trial;
}

static void check_plan(const struct trial *trial, const struct plan *plan, const uint32_t *sequence)
{
    struct pooling pooling = {&trial->pools, trial->required, trial->accesses};
    struct pool_totals totals;
    struct mp_error error;
    if (!verify_graph_pools(&trial->graph, sequence, &pooling, plan->pools, plan->offsets, &totals,
                            &error))
        fail_msg("seed %" PRIu64 ": %s", trial->seed, error.message);
    struct rules rules;
    assert_for_seed(trial->seed, rules_init(&rules, &trial->graph, sequence));
    assert_for_seed(trial->seed, rules_allow_pools(&rules, plan->pools, plan->offsets));
    assert_for_seed(trial->seed, plan->peak == totals.peak && plan->spill == totals.spill);
    assert_memory_equal(plan->pool_peaks, totals.peaks, sizeof totals.peaks);
    assert_memory_equal(plan->pool_traffic, totals.traffic, sizeof totals.traffic);
}

static struct outcome plan_trial(const struct trial *trial, const struct planner_options *options)
{
    struct pooling pooling = {&trial->pools, trial->required, trial->accesses};
    struct outcome outcome = {0};
    outcome.planned = plan_graph_pools(&trial->graph, &pooling, options, outcome.sequence,
                                       &outcome.plan, &outcome.error);
    if (outcome.planned) {
        check_plan(trial, &outcome.plan, outcome.sequence);
        assert_for_seed(trial->seed, outcome.plan.spill_bound <= outcome.plan.spill);
        assert_for_seed(trial->seed, outcome.plan.bound <= outcome.plan.peak);
    }
    return outcome;
}

static bool requires_a_limited_pool(const struct trial *trial)
{
    for (size_t i = 0; i < trial->graph.buffer_count; i++)
        if (trial->required[i] < trial->pools.count - 1)
            return true;
    return false;
}

struct checker {
    struct plan_watcher watcher;
    const struct trial *trial;
    size_t seen;
};

static void see(struct plan_watcher *watcher, const struct plan *plan, const uint32_t *sequence)
{
    struct checker *self = (struct checker *)watcher;
    check_plan(self->trial, plan, sequence);
    self->seen++;
}

static void is_safe_and_repeatable_under_every_order(void **state)
{
    (void)state;
    size_t planned = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial =
            random_trial(seed, seed % MP_ORDERS, seed % 21 ? 10 : 40, 40, 2 + seed / MP_ORDERS % 2);
        struct checker checker = {{see}, &trial};
        struct planner_options options = defaults;
        options.strategy = seed % 3 ? NULL : planner_strategy_name(seed / 3 % 8);
        struct outcome first = plan_trial(&trial, &options);
        options.threads = 2;
        options.watcher = &checker.watcher;
        struct planner_progress progress = {0};
        options.progress = &progress;
        struct outcome second = plan_trial(&trial, &options);
        assert_for_seed(seed, first.planned == second.planned);
        if (first.planned) {
            size_t count = trial.graph.buffer_count;
            assert_for_seed(seed, first.plan.repeatable && checker.seen > 0);
            assert_for_seed(seed, progress.peak == second.plan.peak);
            assert_memory_equal(first.plan.pools, second.plan.pools, count);
            assert_memory_equal(first.plan.offsets, second.plan.offsets, count * sizeof(uint64_t));
        } else if (first.error.code != MP_INVALID && !requires_a_limited_pool(&trial)) {
            fail_msg("seed %" PRIu64 ": %s", seed, first.error.message);
        }
        planned += first.planned;
        outcome_clear(&first);
        outcome_clear(&second);
        graph_clear(&trial.graph);
    }
    assert_true(planned > SEEDS / 2);
}

static void best_spills_no_more_than_listed(void **state)
{
    (void)state;
    size_t gains = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = random_trial(seed, MP_LISTED, 12, 40, 2);
        struct outcome listed = plan_trial(&trial, &defaults);
        trial.graph.order = MP_BEST;
        struct outcome best = plan_trial(&trial, &defaults);
        assert_for_seed(seed,
                        !listed.planned || (best.planned && best.plan.spill <= listed.plan.spill));
        gains += listed.planned && best.plan.spill < listed.plan.spill;
        outcome_clear(&listed);
        outcome_clear(&best);
        graph_clear(&trial.graph);
    }
    assert_true(gains > 0);
}

static void overlaps_never_add_to_the_spill(void **state)
{
    (void)state;
    size_t gains = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = random_trial(seed | WITH_OVERLAPS, seed % MP_ORDERS, 12, 40, 2);
        struct trial plain = trial;
        plain.graph = graph_without_overlaps(&trial.graph);
        struct outcome with = plan_trial(&trial, &defaults),
                       without = plan_trial(&plain, &defaults);
        assert_for_seed(seed, !without.planned ||
                                  (with.planned && with.plan.spill <= without.plan.spill));
        gains += without.planned && with.plan.spill < without.plan.spill;
        outcome_clear(&with);
        outcome_clear(&without);
        graph_clear(&trial.graph);
    }
    assert_true(gains > 0);
}

static uint32_t base_of(const struct graph *graph, size_t buffer)
{
    while (graph->buffers[buffer].view_of != GRAPH_NONE)
        buffer = graph->buffers[buffer].view_of;
    return (uint32_t)buffer;
}

/* The spill if the bases in the set `slow` leave the first of two pools, or MP_NONE. */
static uint64_t spill_of(const struct trial *trial, const struct rules *rules, uint64_t slow)
{
    uint64_t spill = 0;
    for (size_t i = 0; i < trial->graph.buffer_count; i++) {
        uint32_t base = rules->base[i];
        if (trial->graph.buffers[base].kind == MP_EXTERNAL)
            continue;
        uint64_t pool = slow >> base & 1, users = 0;
        if (trial->required[i] != MP_NO_POOL && trial->required[i] != pool)
            return MP_NONE;
        for (size_t k = 0; k < rules->user_count[i]; k++)
            users += rules->users[i][k] < START;
        spill += pool * trial->graph.buffers[i].size *
                 (trial->accesses[i] == MP_NONE ? users : trial->accesses[i]);
    }
    return spill;
}

/* Whether the others fit the first pool, in any sequence and at any offsets. */
static bool the_rest_fits(const struct trial *trial, uint64_t slow)
{
    struct graph_buffer buffers[MOST_GRAPH_BUFFERS];
    struct graph rest = trial->graph;
    rest.buffers = memcpy(buffers, rest.buffers, rest.buffer_count * sizeof *buffers);
    rest.chains = (struct mp_lists){0};
    for (size_t i = 0; i < rest.buffer_count; i++)
        if (slow >> i & 1)
            buffers[i].kind = MP_EXTERNAL;
    bool is_split = false;
    for (size_t chain = 0; chain < trial->graph.chains.count; chain++) {
        uint64_t pool = slow >> base_of(&rest, mp_list_item(&trial->graph.chains, chain, 0)) & 1;
        MP_FOR_LIST (tensor, &trial->graph.chains, chain) {
            is_split |= (slow >> base_of(&rest, tensor) & 1) != pool;
            if (pool == 0)
                mp_lists_add(&rest.chains, tensor);
        }
        mp_lists_close(&rest.chains);
    }
    bool fits = !is_split && any_plan_is_below(&rest, trial->pools.items[0].capacity + 1);
    mp_lists_clear(&rest.chains);
    return fits;
}

static uint64_t least_spill(const struct trial *trial, uint64_t bases)
{
    struct rules rules;
    assert_true(rules_init(&rules, &trial->graph, trial->graph.sequence));
    uint64_t least = MP_NONE, slow = 0;
    do {
        uint64_t spill = spill_of(trial, &rules, slow);
        if (spill < least && the_rest_fits(trial, slow))
            least = spill;
        slow = (slow - bases) & bases;
    } while (slow != 0);
    return least;
}

static bool is_tiny(const struct graph *graph, uint64_t *bases)
{
    *bases = 0;
    for (size_t i = 0; i < graph->buffer_count; i++)
        *bases |= (uint64_t)graph_owns_bytes(graph, i) << i;
    return __builtin_popcountll(*bases) <= MOST_TINY_BASES;
}

static void tiny_graphs_agree_with_brute_force(void **state)
{
    (void)state;
    size_t spilling[MP_ORDERS] = {0}, least_found[MP_ORDERS] = {0}, proved[MP_ORDERS] = {0};
    for (uint64_t seed = 0; seed < TINY_SEEDS; seed++) {
        enum mp_order order = seed % MP_ORDERS;
        struct trial trial = random_trial(seed, order, MOST_TINY_OPS, MOST_TINY_SIZE, 2);
        struct outcome outcome = plan_trial(&trial, &defaults);
        uint64_t bases;
        if (is_tiny(&trial.graph, &bases) && (outcome.planned || outcome.error.code == MP_NO_FIT)) {
            uint64_t least = least_spill(&trial, bases);
            assert_for_seed(seed, outcome.planned || least == MP_NONE);
            assert_for_seed(seed, outcome.plan.spill_bound <= least);
            assert_for_seed(seed, !outcome.plan.optimal || outcome.plan.spill <= least);
            if (outcome.planned && least > 0) {
                spilling[order]++;
                least_found[order] += outcome.plan.spill <= least;
                proved[order] += outcome.plan.spill_bound == least;
            }
        }
        outcome_clear(&outcome);
        graph_clear(&trial.graph);
    }
    for (size_t order = 0; order < MP_ORDERS; order++) {
        assert_true(spilling[order] > TINY_SEEDS / 20);
        assert_true(10 * least_found[order] >= 9 * spilling[order]);
        assert_true(4 * proved[order] >= 3 * spilling[order]);
    }
}

static void a_stop_or_a_time_limit_gives_a_sound_plan_or_none(void **state)
{
    (void)state;
    const atomic_bool stop = true;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = random_trial(seed, seed % MP_ORDERS, 30, 40, 2);
        memset(trial.required, MP_NO_POOL, sizeof trial.required);
        struct planner_options options = defaults;
        if (seed / MP_ORDERS % 2)
            options.stop = &stop;
        else
            options.time_limit_ms = 0;
        struct outcome outcome = plan_trial(&trial, &options);
        assert_for_seed(seed, !outcome.plan.repeatable);
        assert_for_seed(seed, outcome.planned || outcome.error.code == MP_INVALID ||
                                  (options.stop && outcome.error.code == MP_UNDECIDED));
        outcome_clear(&outcome);
        graph_clear(&trial.graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_safe_and_repeatable_under_every_order),
        cmocka_unit_test(best_spills_no_more_than_listed),
        cmocka_unit_test(overlaps_never_add_to_the_spill),
        cmocka_unit_test(tiny_graphs_agree_with_brute_force),
        cmocka_unit_test(a_stop_or_a_time_limit_gives_a_sound_plan_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
