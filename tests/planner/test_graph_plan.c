#include "daemon/planner/graph/verify_graph.h"
#include "daemon/planner/planner.h"
#include "proto/array.h"
#include "tests/planner/graphs.h"

enum {
    SEEDS = 40,
    TINY_SEEDS = 1500,
    OVERLAP_SEEDS = 600,
    RELISTED_SEEDS = 1200,
    MOST_TINY_BASES = 6,
    MOST_TINY_OPS = 5,
    MOST_TINY_SIZE = 3,
};

struct outcome {
    struct plan plan;
    uint32_t sequence[MOST_OPS];
};

/* Chains and alignments are drawn freely, so this draws again until they can be met. */
static struct graph possible_graph(uint64_t seed, enum mp_order order, size_t most_ops,
                                   uint64_t most_size)
{
    const struct planner_options basic = {
        .strategy = "basic", .capacity = MP_NONE, .time_limit_ms = MP_NONE, .threads = 1};
    for (uint64_t attempt = 0;; attempt++) {
        struct graph graph = random_graph(seed + (attempt << 32), order, most_ops, most_size);
        struct outcome outcome;
        struct mp_error error;
        if (plan_graph(&graph, &basic, outcome.sequence, &outcome.plan, &error)) {
            free(outcome.plan.offsets);
            return graph;
        }
        assert_for_seed(seed, error.code == MP_INVALID && attempt < 100);
        assert_for_seed(seed, graph.chains.count > 0 || strstr(error.message, "alignment"));
        graph_clear(&graph);
    }
}

static struct outcome plan_validly(const struct graph *graph, const char *strategy,
                                   unsigned threads, uint64_t seed)
{
    struct planner_options options = {
        .strategy = strategy, .capacity = MP_NONE, .time_limit_ms = MP_NONE, .threads = threads};
    struct outcome outcome = {0};
    struct mp_error error;
    if (!plan_graph(graph, &options, outcome.sequence, &outcome.plan, &error))
        fail_msg("seed %" PRIu64 ", %s, %s: %s", seed, mp_order_names[graph->order], strategy,
                 error.message);
    const struct plan *plan = &outcome.plan;
    struct rules rules;
    assert_for_seed(seed, rules_init(&rules, graph, outcome.sequence));
    assert_for_seed(seed, rules_allow(&rules, plan->offsets));
    assert_for_seed(seed, plan->peak == rules_peak(&rules, plan->offsets));
    assert_for_seed(seed, plan->bound <= plan->peak);
    return outcome;
}

static void every_strategy_is_safe_and_best_is_no_worse_than_listed(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const char *strategy;
        for (size_t i = 0; (strategy = planner_strategy_name(i)); i++) {
            uint64_t peaks[MP_ORDERS];
            for (enum mp_order order = 0; order < MP_ORDERS; order++) {
                struct graph graph = possible_graph(seed, order, seed % 20 ? 8 : MOST_OPS, 40);
                struct outcome outcome = plan_validly(&graph, strategy, 1, seed);
                peaks[order] = outcome.plan.peak;
                free(outcome.plan.offsets);
                graph_clear(&graph);
            }
            assert_for_seed(seed, peaks[MP_BEST] <= peaks[MP_LISTED]);
        }
    }
}

static void threads_do_not_change_the_plan(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct graph graph = possible_graph(seed, seed % MP_ORDERS, 14, 40);
        struct outcome one = plan_validly(&graph, "auto", 1, seed);
        struct outcome two = plan_validly(&graph, "auto", 2, seed);
        assert_memory_equal(one.plan.offsets, two.plan.offsets,
                            graph.buffer_count * sizeof *one.plan.offsets);
        assert_memory_equal(one.sequence, two.sequence, sizeof one.sequence);
        assert_int_equal(one.plan.bound, two.plan.bound);
        free(one.plan.offsets);
        free(two.plan.offsets);
        graph_clear(&graph);
    }
}

struct inspector {
    struct plan_watcher watcher;
    struct rules rules;
    uint64_t seed;
    size_t seen;
};

static void inspect(struct plan_watcher *watcher, const struct plan *plan, const uint32_t *sequence)
{
    (void)sequence;
    struct inspector *self = (struct inspector *)watcher;
    assert_for_seed(self->seed, rules_allow(&self->rules, plan->offsets));
    self->seen++;
}

/* A time limit or a cancellation can make any of them the result. */
static void every_plan_on_the_way_is_safe_when_ops_run_at_once(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 10 * SEEDS; seed++) {
        struct graph graph = possible_graph(seed, seed % 2 ? MP_STREAMS : MP_ANY, 40, 40);
        struct inspector inspector = {.watcher = {inspect}, .seed = seed};
        assert_true(rules_init(&inspector.rules, &graph, graph.sequence));
        struct planner_options options = {.capacity = MP_NONE,
                                          .time_limit_ms = seed < SEEDS ? MP_NONE : 0,
                                          .threads = 1,
                                          .watcher = &inspector.watcher};
        struct outcome outcome;
        struct mp_error error;
        assert_for_seed(seed,
                        plan_graph(&graph, &options, outcome.sequence, &outcome.plan, &error));
        assert_for_seed(seed, inspector.seen > 0);
        assert_for_seed(seed, rules_allow(&inspector.rules, outcome.plan.offsets));
        free(outcome.plan.offsets);
        graph_clear(&graph);
    }
}

static size_t count_bases(const struct graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->buffer_count; i++)
        count += graph_owns_bytes(graph, i);
    return count;
}

static void check_claims(const struct graph *graph, uint64_t seed)
{
    struct outcome outcome = plan_validly(graph, "auto", 1, seed);
    struct plan plan = outcome.plan;
    free(plan.offsets);
    struct mp_error error;
    uint64_t quick_bound;
    assert_true(plan_graph_bound(graph, &quick_bound, &error));
    assert_for_seed(seed, !any_plan_is_below(graph, plan.bound));
    assert_for_seed(seed, quick_bound <= plan.bound || !any_plan_is_below(graph, quick_bound));
    assert_for_seed(seed, plan.optimal == (plan.peak == plan.bound));

    /* A refusal that claims a proof must be right, and a plan must fit. */
    struct planner_options tight = {
        .capacity = plan.peak - 1, .time_limit_ms = MP_NONE, .threads = 1};
    if (plan.peak == 0)
        return;
    if (plan_graph(graph, &tight, outcome.sequence, &outcome.plan, &error)) {
        assert_for_seed(seed, outcome.plan.peak < plan.peak);
        free(outcome.plan.offsets);
    } else if (error.code != MP_UNDECIDED) {
        assert_for_seed(seed, error.code == MP_NO_FIT && !any_plan_is_below(graph, plan.peak));
    }
}

static void bounds_and_verdicts_are_true(void **state)
{
    (void)state;
    size_t checked = 0;
    for (uint64_t k = 0; k < 2 * (uint64_t)TINY_SEEDS; k++) {
        uint64_t seed = k / 2 | (k % 2 ? WITH_OVERLAPS : 0);
        struct graph graph = possible_graph(seed, seed % MP_ORDERS, MOST_TINY_OPS, MOST_TINY_SIZE);
        if (count_bases(&graph) <= MOST_TINY_BASES) {
            check_claims(&graph, seed);
            checked++;
        }
        graph_clear(&graph);
    }
    assert_true(checked > TINY_SEEDS);
}

static void overlaps_are_used_safely_and_never_cost(void **state)
{
    (void)state;
    size_t gains = 0, optima = 0;
    for (uint64_t seed = 0; seed < OVERLAP_SEEDS; seed++) {
        struct graph graph = possible_graph(seed | WITH_OVERLAPS, seed % MP_ORDERS, 9, 40);
        struct graph plain = graph_without_overlaps(&graph);
        const char *strategy = seed % 5 ? "auto" : planner_strategy_name(seed / 5 % 8);
        struct outcome with = plan_validly(&graph, strategy, 1, seed);
        struct outcome without = plan_validly(&plain, strategy, 1, seed);
        struct mp_error error;
        uint64_t peak;
        assert_for_seed(seed,
                        verify_graph(&graph, with.sequence, with.plan.offsets, &peak, &error));
        assert_for_seed(seed, with.plan.peak <= without.plan.peak);
        gains += with.plan.peak < without.plan.peak;
        optima += with.plan.peak < without.plan.peak && with.plan.optimal;
        free(with.plan.offsets);
        free(without.plan.offsets);
        graph_clear(&graph);
    }
    assert_true(gains > OVERLAP_SEEDS / 20 && optima > gains / 2);
}

/* Their sizes are multiples of every alignment. Returns the sum. */
static uint64_t add_permanent_tensors(struct graph *graph)
{
    uint64_t added = 0;
    for (char name = 'a'; name < 'k'; name++, added += 24) {
        struct mp_error error;
        uint32_t index = (uint32_t)graph->buffer_count++;
        graph->buffers[index] = (struct graph_buffer){
            .size = 24,
            .alignment = 4,
            .kind = MP_PERSISTENT,
            .view_of = GRAPH_NONE,
            .producer = GRAPH_NONE,
            .base = index,
            .from_start = true,
            .to_end = true,
        };
        assert_true(mp_names_add(&graph->ids, &name, 1, &error));
    }
    mp_lists_clear(&graph->users);
    mp_lists_invert(&graph->users, &graph->uses, graph->buffer_count);
    return added;
}

static void permanent_tensors_lie_apart_from_the_overlaps(void **state)
{
    (void)state;
    size_t gains = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct graph graph = possible_graph(seed | WITH_OVERLAPS, MP_LISTED, 12, 40);
        struct outcome few = plan_validly(&graph, "auto", 1, seed);
        uint64_t added = add_permanent_tensors(&graph);
        struct graph plain = graph_without_overlaps(&graph);
        struct outcome with = plan_validly(&graph, "auto", 1, seed);
        struct outcome without = plan_validly(&plain, "auto", 1, seed);
        assert_for_seed(seed, with.plan.bound <= few.plan.peak + added);
        gains += with.plan.peak < without.plan.peak;
        free(few.plan.offsets);
        free(with.plan.offsets);
        free(without.plan.offsets);
        graph_clear(&graph);
    }
    assert_true(gains > 0);
}

/* Whether this order of the original's ops has each after those that it depends on. */
static bool respects_dependencies(const struct graph *original, const uint32_t *sequence)
{
    struct graph any_sequence = *original;
    any_sequence.order = MP_BEST;
    struct rules rules;
    return rules_init(&rules, &any_sequence, sequence);
}

/* Small enough to try every plan. */
static bool is_tiny(const struct graph *graph)
{
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (graph->buffers[i].size > MOST_TINY_SIZE)
            return false;
    return graph->op_count <= MOST_TINY_OPS && count_bases(graph) <= MOST_TINY_BASES;
}

/* The rules come from the original, so they owe nothing to the order that the planner derives. */
static void check_relisted(const struct graph *original, const struct graph *graph,
                           const uint32_t *listing, const char *strategy, uint64_t seed)
{
    struct planner_options options = {
        .strategy = strategy, .capacity = MP_NONE, .time_limit_ms = MP_NONE, .threads = 1};
    struct outcome outcome = {0};
    struct mp_error error;
    if (!plan_graph(graph, &options, outcome.sequence, &outcome.plan, &error))
        fail_msg("seed %" PRIu64 ", %s: %s", seed, strategy, error.message);
    MP_AUTO_FREE uint64_t *offsets = outcome.plan.offsets;
    uint32_t ran[MOST_OPS];
    for (size_t k = 0; k < graph->op_count; k++)
        ran[k] = listing[outcome.sequence[k]];
    assert_for_seed(seed, respects_dependencies(original, ran));

    struct graph meant = *original;
    meant.order = graph_is_concurrent(graph) ? graph->order : MP_BEST;
    struct rules rules;
    assert_true(rules_init(&rules, &meant, graph_is_concurrent(graph) ? original->sequence : ran));
    assert_for_seed(seed, rules_allow(&rules, offsets));
    assert_for_seed(seed, outcome.plan.peak == rules_peak(&rules, offsets));
    if (graph->order != MP_LISTED && is_tiny(graph))
        assert_for_seed(seed, !any_plan_is_below(original, outcome.plan.bound));

    /* The verifier agrees on the plan, and as one base after another drops to zero. */
    for (size_t moved = 0; moved <= graph->buffer_count; moved++) {
        uint64_t peak;
        bool allowed = rules_allow(&rules, offsets);
        assert_for_seed(seed,
                        verify_graph(graph, outcome.sequence, offsets, &peak, &error) == allowed);
        if (!allowed || moved == graph->buffer_count)
            break;
        rules_move(&rules, offsets, moved, 0);
    }
}

static void ops_may_be_listed_before_those_that_they_need(void **state)
{
    (void)state;
    size_t strategies = 1, out_of_order = 0;
    while (planner_strategy_name(strategies))
        strategies++;
    for (uint64_t seed = 0; seed < RELISTED_SEEDS; seed++) {
        bool tiny = seed % 3 == 0;
        struct graph original = possible_graph(seed, seed % MP_ORDERS, tiny ? MOST_TINY_OPS : 12,
                                               tiny ? MOST_TINY_SIZE : 40);
        uint32_t listing[MOST_OPS];
        struct graph graph = relisted_graph(&original, seed, listing);
        bool in_order = respects_dependencies(&original, listing);
        out_of_order += !in_order;
        struct mp_error error;
        bool accepted = graph_check(&graph, &error);
        assert_for_seed(seed, accepted == (in_order || graph.order != MP_LISTED));
        if (accepted)
            check_relisted(&original, &graph, listing,
                           planner_strategy_name(seed / MP_ORDERS % strategies), seed);
        else
            assert_for_seed(seed, strstr(error.message, "before"));
        graph_clear(&graph);
        graph_clear(&original);
    }
    assert_true(out_of_order > RELISTED_SEEDS / 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_strategy_is_safe_and_best_is_no_worse_than_listed),
        cmocka_unit_test(threads_do_not_change_the_plan),
        cmocka_unit_test(every_plan_on_the_way_is_safe_when_ops_run_at_once),
        cmocka_unit_test(bounds_and_verdicts_are_true),
        cmocka_unit_test(overlaps_are_used_safely_and_never_cost),
        cmocka_unit_test(permanent_tensors_lie_apart_from_the_overlaps),
        cmocka_unit_test(ops_may_be_listed_before_those_that_they_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
