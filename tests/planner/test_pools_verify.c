#include "daemon/planner/verify_pools.h"
#include "tests/planner/graphs.h"

enum {
    SEEDS = 600,
    MOVES = 60,
    POOLS = 3,
    SPACING = 120, /* a multiple of every alignment, and more than any size */
};

static const struct mp_pools unlimited = {POOLS, {{"a", MP_NONE}, {"b", MP_NONE}, {"c", MP_NONE}}};

/* Three buffers, of which the first two are live at once. */
struct example {
    struct mp_pools known;
    uint8_t required[3], pools[3];
    uint64_t accesses[3], offsets[3];
};

static const struct example valid = {
    .known = {2, {{"sram", 10}, {"dram", MP_NONE}}},
    .required = {0, MP_NO_POOL, 1},
    .pools = {0, 1, 1},
    .accesses = {3, MP_NONE, 5},
    .offsets = {0, 0, 4},
};

static bool verify_example(const struct example *example, struct pool_totals *totals,
                           struct mp_error *error)
{
    struct mp_problem problem =
        PROBLEM_OF({10, 0, 2, 1, MP_NONE}, {8, 1, 3, 2, MP_NONE}, {6, 3, 4, 1, 4});
    struct pooling pooling = {&example->known, example->required, example->accesses};
    bool is_valid =
        verify_pools(&problem, &pooling, example->pools, example->offsets, totals, error);
    mp_problem_clear(&problem);
    return is_valid;
}

static void adds_up_peaks_and_traffic(void **state)
{
    (void)state;
    struct pool_totals totals;
    struct mp_error error;
    assert_true(verify_example(&valid, &totals, &error));
    const struct pool_totals expected = {{10, 10}, {30, 38}, .peak = 20, .spill = 38};
    assert_memory_equal(&totals, &expected, sizeof totals);
}

#define assert_refused(change, expected_code, text)              \
    do {                                                         \
        struct example example = valid;                          \
        struct pool_totals totals;                               \
        struct mp_error error;                                   \
        example.change;                                          \
        assert_false(verify_example(&example, &totals, &error)); \
        assert_int_equal(error.code, expected_code);             \
        assert_contains(error.message, text);                    \
    } while (0)

static void names_each_kind_of_fault(void **state)
{
    (void)state;
    assert_refused(pools[1] = MP_NO_POOL, MP_MISPLACED, "\"b\" is in none of the pools");
    assert_refused(pools[1] = 2, MP_MISPLACED, "\"b\" is in none of the pools");
    assert_refused(pools[2] = 0, MP_MISPLACED, "lie in pool \"dram\", but is placed in \"sram\"");
    assert_refused(pools[1] = 0, MP_MISPLACED,
                   "in pool \"sram\", buffers \"a\" and \"b\" collide at step 1");
    assert_refused(offsets[0] = 1, MP_MISPLACED, "1 past the capacity of pool \"sram\" (10)");
    assert_refused(offsets[1] = 1, MP_MISPLACED, "in pool \"dram\", buffer \"b\": offset 1 is not");
    assert_refused(offsets[1] = MP_NONE, MP_MISPLACED, "\"b\" has no offset");
    assert_refused(offsets[2] = 0, MP_MISPLACED, "\"c\" is pinned at 4");
    assert_refused(offsets[1] = MP_MAX_NUMBER - 9, MP_INVALID, "peaks overflows");
    assert_refused(accesses[0] = MP_MAX_NUMBER, MP_INVALID, "accesses overflows");
    assert_refused(accesses[2] = MP_MAX_NUMBER / 6, MP_INVALID, "accesses overflows");
}

struct placed {
    uint8_t pools[MOST_GRAPH_BUFFERS];
    uint64_t offsets[MOST_GRAPH_BUFFERS];
};

static void put(const struct rules *rules, struct placed *placed, size_t buffer, uint64_t pool,
                uint64_t offset)
{
    if (offset == MP_NONE || offset < rules->base_offset[buffer])
        return;
    rules_move(rules, placed->offsets, rules->base[buffer], offset - rules->base_offset[buffer]);
    for (size_t i = 0; i < rules->graph->buffer_count; i++)
        if (rules->base[i] == rules->base[buffer])
            placed->pools[i] = placed->offsets[i] == MP_NONE ? MP_NO_POOL : (uint8_t)pool;
}

/* Far apart but for the chains, which is valid more often than not. */
static void spread_out(const struct rules *rules, struct placed *placed)
{
    const struct graph *graph = rules->graph;
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (rules->base[i] == i)
            put(rules, placed, i, 0, (i + 1) * SPACING);
    for (size_t i = 0; i < graph->chains.count; i++) {
        struct mp_list chain = mp_list_at(&graph->chains, i);
        for (size_t k = 1; k < chain.count; k++)
            put(rules, placed, chain.items[k], 0,
                placed->offsets[chain.items[k - 1]] + graph->buffers[chain.items[k - 1]].size);
    }
}

static void move_something(const struct rules *rules, struct placed *placed, int move,
                           uint64_t *random)
{
    const struct graph *graph = rules->graph;
    size_t i = random_below(random, graph->buffer_count);
    size_t other = move % 4 == 1 ? i : random_below(random, graph->buffer_count);
    if (move % 4 == 2 && graph->in_place.item_count > 0) {
        size_t k = random_below(random, graph->in_place.item_count);
        i = graph->in_place.items[k];
        other = graph->in_place.items[k ^ 1];
    }
    if (move % 8 == 0)
        placed->pools[i] = (uint8_t)random_below(random, POOLS + 1);
    else
        put(rules, placed, i, random_below(random, POOLS), placed->offsets[other]);
}

static bool is_allowed(const struct rules *rules, const struct placed *placed)
{
    for (size_t i = 0; i < rules->graph->buffer_count; i++)
        if (placed->offsets[i] == MP_NONE ? placed->pools[i] != MP_NO_POOL
                                          : placed->pools[i] >= POOLS)
            return false;
    return rules_allow_pools(rules, placed->pools, placed->offsets);
}

static struct pool_totals expected_totals(const struct rules *rules, const struct placed *placed)
{
    struct pool_totals totals = {0};
    for (size_t i = 0; i < rules->graph->buffer_count; i++) {
        uint64_t size = rules->graph->buffers[i].size;
        uint8_t pool = placed->pools[i];
        if (rules->base[i] != i || pool == MP_NO_POOL || size == 0)
            continue;
        if (placed->offsets[i] + size > totals.peaks[pool])
            totals.peaks[pool] = placed->offsets[i] + size;
        for (size_t k = 0; k < rules->user_count[i]; k++)
            totals.traffic[pool] += rules->users[i][k] < START ? size : 0;
    }
    totals.peak = totals.peaks[0] + totals.peaks[1] + totals.peaks[2];
    totals.spill = totals.traffic[1] + totals.traffic[2];
    return totals;
}

static void agrees_with_the_reference_on_graphs(void **state)
{
    (void)state;
    uint8_t required[MOST_GRAPH_BUFFERS];
    uint64_t accesses[MOST_GRAPH_BUFFERS];
    memset(required, MP_NO_POOL, sizeof required);
    memset(accesses, 0xff, sizeof accesses);
    const struct pooling pooling = {&unlimited, required, accesses};
    size_t accepted = 0, refused = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct graph graph = random_graph(seed, seed % MP_ORDERS, 10, 8);
        struct rules rules;
        assert_true(rules_init(&rules, &graph, graph.sequence));
        struct placed kept = {0};
        spread_out(&rules, &kept);
        uint64_t random = seed;
        for (int move = 0; move < MOVES; move++) {
            struct placed moved = kept;
            move_something(&rules, &moved, move, &random);
            struct pool_totals totals;
            struct mp_error error;
            bool is_valid = verify_graph_pools(&graph, graph.sequence, &pooling, moved.pools,
                                               moved.offsets, &totals, &error);
            assert_for_seed(seed, is_valid == is_allowed(&rules, &moved));
            *(is_valid ? &accepted : &refused) += 1;
            if (is_valid) {
                struct pool_totals expected = expected_totals(&rules, &moved);
                assert_memory_equal(&totals, &expected, sizeof totals);
                kept = moved;
            }
        }
        graph_clear(&graph);
    }
    assert_true(accepted > 10 * SEEDS && refused > 10 * SEEDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adds_up_peaks_and_traffic),
        cmocka_unit_test(names_each_kind_of_fault),
        cmocka_unit_test(agrees_with_the_reference_on_graphs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
