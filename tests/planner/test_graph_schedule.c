#include "daemon/planner/graph/schedule.h"
#include "daemon/planner/graph/schedule_parts.h"
#include "tests/planner/graphs.h"

enum {
    SEEDS = 300,
    TINY_SEEDS = 1500,
};

struct bench {
    struct graph graph;
    struct usage usages[MOST_GRAPH_BUFFERS];
    struct scheduler scheduler;
    uint32_t sequence[MOST_OPS];
    uint64_t bound, peak;
};

static void schedule(struct bench *bench, uint64_t seed, size_t most_ops, uint64_t most_size)
{
    struct mp_error error;
    bench->graph = random_graph(seed, MP_BEST, most_ops, most_size);
    bench->scheduler = (struct scheduler){
        .graph = &bench->graph, .tally = {.graph = &bench->graph, .usages = bench->usages}};
    assert_true(schedule_best(&bench->graph, CUTOFF_NEVER, bench->sequence, &bench->bound, &error));
    bench->peak = tally_peak(&bench->scheduler.tally, bench->sequence);
}

static void check_views_are_written_first(const struct rules *rules, uint64_t seed)
{
    const struct graph *graph = rules->graph;
    for (uint32_t op = 0; op < graph->op_count; op++) {
        MP_FOR_LIST (input, &graph->inputs, op) {
            const struct graph_buffer *buffer = &graph->buffers[input];
            while (buffer->producer == GRAPH_NONE && buffer->view_of != GRAPH_NONE)
                buffer = &graph->buffers[buffer->view_of];
            assert_for_seed(seed, buffer->producer >= op || rules->precedes[buffer->producer][op]);
        }
    }
}

static void sequences_are_legal_and_usually_better_than_listed(void **state)
{
    (void)state;
    size_t better = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct bench bench;
        struct rules rules;
        schedule(&bench, seed, MOST_OPS, 1000);
        assert_for_seed(seed, rules_init(&rules, &bench.graph, bench.sequence));
        check_views_are_written_first(&rules, seed);
        uint64_t listed = tally_peak(&bench.scheduler.tally, bench.graph.sequence);
        assert_for_seed(seed, bench.bound <= bench.peak && bench.peak <= listed);
        better += bench.peak < listed;
        graph_clear(&bench.graph);
    }
    assert_true(better > SEEDS / 2);
}

static void no_sequence_has_a_plan_below_the_bound(void **state)
{
    (void)state;
    size_t optimal = 0;
    for (uint64_t seed = 0; seed < TINY_SEEDS; seed++) {
        struct bench bench;
        schedule(&bench, seed, 4, 3);
        if (bench.graph.buffer_count <= 7)
            assert_for_seed(seed, !any_plan_is_below(&bench.graph, bench.bound));
        optimal += bench.peak == bench.bound;
        graph_clear(&bench.graph);
    }
    assert_true(optimal > TINY_SEEDS * 9 / 10);
}

static void the_bound_for_large_graphs_never_passes_the_exact_one(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < TINY_SEEDS; seed++) {
        struct bench bench;
        uint64_t bound;
        schedule(&bench, seed, 12, 1000);
        assert_true(schedule_bound(&bench.scheduler, bench.graph.sequence, &bound));
        assert_for_seed(seed, bound <= bench.bound);
        graph_clear(&bench.graph);
    }
}

static void a_stopped_search_keeps_the_listed_sequence(void **state)
{
    (void)state;
    atomic_bool stop = true;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct bench bench;
        struct mp_error error;
        schedule(&bench, seed, 24, 1000);
        assert_true(schedule_best(&bench.graph, (struct cutoff){&stop, MP_NONE}, bench.sequence,
                                  &bench.bound, &error));
        assert_memory_equal(bench.sequence, bench.graph.sequence,
                            bench.graph.op_count * sizeof *bench.sequence);
        assert_for_seed(seed, bench.bound <= bench.peak);
        graph_clear(&bench.graph);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sequences_are_legal_and_usually_better_than_listed),
        cmocka_unit_test(no_sequence_has_a_plan_below_the_bound),
        cmocka_unit_test(the_bound_for_large_graphs_never_passes_the_exact_one),
        cmocka_unit_test(a_stopped_search_keeps_the_listed_sequence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
