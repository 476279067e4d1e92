#include "daemon/planner/graph/verify_graph.h"
#include "proto/array.h"
#include "tests/planner/graphs.h"

enum {
    SEEDS = 1200,
    MOVES = 60,
    SPACING = 120, /* a multiple of every alignment, and more than any size */
};

struct trial {
    uint64_t seed, random;
    struct graph graph;
    struct rules rules;
    uint64_t offsets[MOST_GRAPH_BUFFERS];
};

static bool agrees_on_validity(const struct trial *trial, const uint32_t *sequence, bool expected)
{
    struct mp_error error;
    uint64_t peak;
    bool valid = verify_graph(&trial->graph, sequence, trial->offsets, &peak, &error);
    if (valid != expected)
        fail_msg("seed %" PRIu64 ": %s", trial->seed, valid ? "a fault was missed" : error.message);
    if (valid)
        assert_int_equal(peak, rules_peak(&trial->rules, trial->offsets));
    else
        assert_int_equal(error.code, MP_MISPLACED);
    return valid;
}

static void align(struct trial *trial, size_t buffer, uint64_t offset)
{
    const struct rules *rules = &trial->rules;
    rules_move(rules, trial->offsets, rules->base[buffer], offset - rules->base_offset[buffer]);
}

/* Far apart but for the chains, which is valid more often than not. */
static void start_trial(struct trial *trial, uint64_t seed)
{
    trial->seed = trial->random = seed;
    trial->graph = random_graph(seed, seed % MP_ORDERS, seed % 25 ? 10 : MOST_OPS, 8);
    const struct graph *graph = &trial->graph;
    assert_true(rules_init(&trial->rules, graph, graph->sequence));
    for (size_t i = 0; i < graph->buffer_count; i++)
        rules_move(&trial->rules, trial->offsets, i, (i + 1) * SPACING);
    for (size_t i = 0; i < graph->chains.count; i++) {
        struct mp_list chain = mp_list_at(&graph->chains, i);
        for (size_t k = 1; k < chain.count; k++)
            align(trial, chain.items[k],
                  trial->offsets[chain.items[k - 1]] + graph->buffers[chain.items[k - 1]].size);
    }
}

static void move_something(struct trial *trial, int move)
{
    const struct graph *graph = &trial->graph;
    uint64_t *random = &trial->random, *offsets = trial->offsets;
    size_t i = random_below(random, graph->buffer_count);
    size_t other = random_below(random, graph->buffer_count);
    if (move % 10 == 0) {
        uint64_t strays[] = {MP_NONE, 0, offsets[i] + 1, MP_MAX_NUMBER};
        offsets[i] = strays[random_below(random, 4)];
    } else if (move % 3 == 0 && graph->in_place.item_count > 0) {
        size_t k = random_below(random, graph->in_place.item_count);
        align(trial, graph->in_place.items[k], offsets[graph->in_place.items[k ^ 1]]);
    } else {
        /* To the very edge of another buffer, where mistakes by one would show. */
        uint64_t edge = offsets[other] + (move % 2 ? graph->buffers[other].size : 0);
        align(trial, i, edge - random_below(random, 2));
    }
}

static void agrees_with_the_reference_when_buffers_are_moved(void **state)
{
    (void)state;
    size_t accepted = 0, refused = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = {0};
        start_trial(&trial, seed);
        for (int move = 0; move < MOVES; move++) {
            uint64_t before[MOST_GRAPH_BUFFERS];
            memcpy(before, trial.offsets, sizeof before);
            move_something(&trial, move);
            bool valid = rules_allow(&trial.rules, trial.offsets);
            agrees_on_validity(&trial, trial.graph.sequence, valid);
            *(valid ? &accepted : &refused) += 1;
            if (!valid)
                memcpy(trial.offsets, before, sizeof before);
        }
        graph_clear(&trial.graph);
    }
    assert_true(accepted > 10 * SEEDS && refused > 10 * SEEDS);
}

static void agrees_with_the_reference_when_ops_are_moved(void **state)
{
    (void)state;
    size_t accepted = 0, refused = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct trial trial = {0};
        start_trial(&trial, seed);
        size_t count = trial.graph.op_count;
        if (count > 1) {
            move_something(&trial, 1);
            uint32_t sequence[MOST_OPS];
            memcpy(sequence, trial.graph.sequence, count * sizeof *sequence);
            uint32_t at = (uint32_t)random_below(&trial.random, count - 1);
            uint32_t seconds[] = {at, at, at + 1, (uint32_t)count};
            sequence[at] = at + 1;
            sequence[at + 1] = seconds[random_below(&trial.random, 4)];
            bool valid = rules_init(&trial.rules, &trial.graph, sequence) &&
                         rules_allow(&trial.rules, trial.offsets);
            *(agrees_on_validity(&trial, sequence, valid) ? &accepted : &refused) += 1;
        }
        graph_clear(&trial.graph);
    }
    assert_true(accepted > 10 && refused > 10);
}

enum {
    TENSORS = 4
};

/* One op, which reads tensors 0 and 1 and may write 2 over the first and 3 over the second. */
static struct graph one_op(const struct graph_buffer *tensors)
{
    struct mp_error error;
    struct graph graph = {.buffer_count = TENSORS, .tensor_count = TENSORS, .op_count = 1};
    graph.buffers = mp_new_array(TENSORS, sizeof *tensors);
    graph.streams = mp_new_array(1, sizeof *graph.streams);
    for (size_t i = 0; i < TENSORS; i++) {
        graph.buffers[i] = tensors[i];
        assert_true(mp_names_add(&graph.ids, NULL, 0, &error));
        mp_lists_add(i < 2 ? &graph.inputs : &graph.outputs, i);
        mp_lists_add(&graph.in_place, i / 2 + (i % 2 ? 0 : 2));
    }
    mp_lists_close(&graph.inputs);
    mp_lists_close(&graph.outputs);
    mp_lists_close(&graph.in_place);
    mp_lists_close(&graph.overlaps);
    mp_lists_close(&graph.after);
    mp_lists_close(&graph.workspaces);
    mp_lists_close(&graph.shape_inputs);
    assert_true(mp_names_add(&graph.op_ids, NULL, 0, &error));
    assert_true(graph_check(&graph, &error));
    return graph;
}

#define TENSOR(bytes, of_kind)                               \
    {                                                        \
        (bytes), 1, .kind = (of_kind), .view_of = GRAPH_NONE \
    }
#define VIEW(bytes, whole, offset)                              \
    {                                                           \
        (bytes), 1, .view_of = (whole), .view_offset = (offset) \
    }
#define ACCEPTS(graph, ...) accepts(graph, (uint64_t[TENSORS]){__VA_ARGS__})

static bool accepts(const struct graph *graph, const uint64_t *offsets)
{
    struct trial trial = {.graph = *graph};
    memcpy(trial.offsets, offsets, TENSORS * sizeof *offsets);
    assert_true(rules_init(&trial.rules, graph, graph->sequence));
    return agrees_on_validity(&trial, graph->sequence, rules_allow(&trial.rules, offsets));
}

static void an_input_goes_to_one_output_only(void **state)
{
    (void)state;
    const struct graph_buffer tensors[] = {TENSOR(8, MP_INPUT), VIEW(4, 0, 4), TENSOR(4, MP_OUTPUT),
                                           TENSOR(4, MP_OUTPUT)};
    struct graph graph = one_op(tensors);
    assert_true(ACCEPTS(&graph, 0, 4, 0, 8));
    assert_true(ACCEPTS(&graph, 0, 4, 8, 4));
    assert_false(ACCEPTS(&graph, 0, 4, 0, 4));
    graph_clear(&graph);
}

static void bytes_change_hands_once_in_an_op(void **state)
{
    (void)state;
    const struct graph_buffer tensors[] = {TENSOR(4, MP_INPUT), TENSOR(4, MP_TEMPORARY),
                                           VIEW(4, 1, 0), TENSOR(4, MP_OUTPUT)};
    struct graph graph = one_op(tensors);
    assert_true(ACCEPTS(&graph, 0, 0, 0, 4));
    assert_true(ACCEPTS(&graph, 4, 0, 0, 0));
    assert_false(ACCEPTS(&graph, 0, 0, 0, 0));
    graph_clear(&graph);
}

static void nothing_is_contiguous_with_an_external_tensor(void **state)
{
    (void)state;
    const struct graph_buffer tensors[] = {TENSOR(1, MP_EXTERNAL), TENSOR(4, MP_INPUT),
                                           TENSOR(4, MP_OUTPUT), TENSOR(4, MP_OUTPUT)};
    struct graph graph = one_op(tensors);
    assert_true(ACCEPTS(&graph, MP_NONE, 0, 4, 8));
    mp_lists_add(&graph.chains, 0);
    mp_lists_add(&graph.chains, 1);
    mp_lists_close(&graph.chains);
    assert_false(ACCEPTS(&graph, MP_NONE, 0, 4, 8));
    graph_clear(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_reference_when_buffers_are_moved),
        cmocka_unit_test(agrees_with_the_reference_when_ops_are_moved),
        cmocka_unit_test(an_input_goes_to_one_output_only),
        cmocka_unit_test(bytes_change_hands_once_in_an_op),
        cmocka_unit_test(nothing_is_contiguous_with_an_external_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
