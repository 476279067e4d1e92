/* A transformer block in the arena, against the same block under ggml_gallocr. */
#include "tests/bench/ggml_block.h"
#include "tests/ggml/turn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WIDTH = 256,
    TURNS = 3,
    WORKERS = 4
};

struct expected {
    float *output;
    size_t output_size, buffer_size;
};

static struct expected under_gallocr(const struct block *block, ggml_backend_t cpu, int tokens,
                                     int past, uint64_t seed)
{
    struct pass pass = pass_new(block, tokens, past);
    ggml_gallocr_t gallocr = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    assert_true(ggml_gallocr_alloc_graph(gallocr, pass.graph));
    struct expected expected = {pass_compute(&pass, cpu, seed), ggml_nbytes(pass.output),
                                ggml_gallocr_get_buffer_size(gallocr, 0)};
    for (size_t i = 0; i < expected.output_size / sizeof(float); i++)
        assert_true(isfinite(expected.output[i]));
    ggml_gallocr_free(gallocr);
    pass_free(&pass);
    return expected;
}

static bool gives(const struct pass *pass, ggml_backend_t cpu, uint64_t seed,
                  const struct expected *expected)
{
    void *output = pass_compute(pass, cpu, seed);
    bool is_same = output && memcmp(output, expected->output, expected->output_size) == 0;
    free(output);
    return is_same;
}

static void expect_no_pointers(const struct pass *pass)
{
    struct ggml_context *c = pass->context;
    for (struct ggml_tensor *t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t))
        assert_true(!t->data && !t->buffer);
}

static void check_turns(memplan_connection *connection, const struct block *block,
                        ggml_backend_t cpu, int tokens)
{
    struct pass pass = pass_new(block, tokens, 0);
    memplan_plan *plan = solve_graph(connection, pass.graph);
    memplan_region *squatters[TURNS];
    const void *previous = NULL;
    for (int t = 0; t < TURNS; t++) {
        struct expected expected = under_gallocr(block, cpu, tokens, 0, (uint64_t)t);
        assert_in_range(memplan_plan_peak(plan), 1, expected.buffer_size);
        struct turn turn = begin_turn(connection, plan, pass.graph);
        assert_ptr_not_equal(pass.output->data, previous);
        previous = pass.output->data;
        assert_true(gives(&pass, cpu, (uint64_t)t, &expected));
        end_turn(turn);
        expect_no_pointers(&pass);
        /* It takes the warm pages, so that the next turn is elsewhere. */
        squatters[t] = memplan_reserve(connection, plan, NULL, NULL, NULL);
        free(expected.output);
    }
    for (int t = 0; t < TURNS; t++)
        memplan_release(squatters[t], NULL);
    memplan_plan_free(plan);
    pass_free(&pass);
}

static void every_turn_matches_gallocr_in_no_more_bytes(void **state)
{
    const struct fixture *fixture = *state;
    struct block block = block_new(WIDTH, 0);
    ggml_backend_t cpu = new_cpu(2);
    for (int tokens = 16; tokens <= 256; tokens *= 4)
        check_turns(fixture->connection, &block, cpu, tokens);
    ggml_backend_free(cpu);
    block_free(&block);
}

static void a_kv_cache_lasts_from_turn_to_turn(void **state)
{
    const struct fixture *fixture = *state;
    struct block own = block_new(WIDTH, 512), shared = block_new(WIDTH, 512);
    ggml_backend_t cpu = new_cpu(2);
    const int batches[] = {16, 64, 256, 1, 1};
    for (int b = 0, past = 0; b < 5; past += batches[b++]) {
        struct expected expected = under_gallocr(&own, cpu, batches[b], past, (uint64_t)b);
        struct pass pass = pass_new(&shared, batches[b], past);
        memplan_plan *plan = solve_graph(fixture->connection, pass.graph);
        assert_in_range(memplan_plan_peak(plan), 1, expected.buffer_size);
        struct turn turn = begin_turn(fixture->connection, plan, pass.graph);
        assert_true(gives(&pass, cpu, (uint64_t)b, &expected));
        end_turn(turn);
        memplan_plan_free(plan);
        pass_free(&pass);
        free(expected.output);
    }
    assert_memory_equal(shared.key_cache->data, own.key_cache->data, ggml_nbytes(own.key_cache));
    ggml_backend_free(cpu);
    block_free(&own);
    block_free(&shared);
}

static void work(const char *socket, const struct pass *pass, ggml_backend_t cpu, uint64_t seed,
                 const struct expected *expected)
{
    memplan_connection *connection = memplan_connect(socket, NULL);
    memplan_plan *plan = memplan_ggml_solve(connection, pass->graph, NULL, NULL);
    memplan_options *options = memplan_options_new();
    memplan_options_set_group(options, "compute", 1);
    memplan_options_set_wait(options, 240000);
    for (int t = 0; t < TURNS; t++) {
        memplan_region *region = memplan_reserve(connection, plan, NULL, options, NULL);
        memplan_ggml_binding *binding = memplan_ggml_bind(pass->graph, region, NULL);
        REQUIRE(binding && gives(pass, cpu, seed, expected));
        memplan_ggml_unbind(binding);
        REQUIRE(memplan_release(region, NULL));
    }
    _exit(0);
}

static void four_processes_in_one_slot_use_one_buffer(void **state)
{
    const struct fixture *fixture = *state;
    struct block block = block_new(WIDTH, 0);
    struct pass pass = pass_new(&block, 256, 0);
    /* OpenMP's threads do not survive a fork. */
    ggml_backend_t cpu = new_cpu(1);
    memplan_plan *plan = solve_graph(fixture->connection, pass.graph);
    memplan_options *options = memplan_options_new();
    memplan_options_set_group(options, "compute", 1);
    /* Holding the slot until all four wait for it makes them contend. */
    memplan_region *gate = memplan_reserve(fixture->connection, plan, NULL, options, NULL);
    uint64_t one_buffer = status_of(fixture->connection, "used");

    pid_t workers[WORKERS];
    for (uint64_t w = 0; w < WORKERS; w++) {
        struct expected expected = under_gallocr(&block, cpu, 256, 0, w);
        assert_in_range(one_buffer, 1, expected.buffer_size);
        if ((workers[w] = fork_child()) == 0)
            work(fixture->socket, &pass, cpu, w, &expected);
        free(expected.output);
    }
    await_status(fixture->connection, "waiters", WORKERS);
    assert_true(memplan_release(gate, NULL));
    for (int w = 0; w < WORKERS; w++)
        assert_int_equal(wait_for(workers[w]), 0);
    assert_int_equal(status_of(fixture->connection, "peak"), one_buffer);

    memplan_options_free(options);
    memplan_plan_free(plan);
    ggml_backend_free(cpu);
    pass_free(&pass);
    block_free(&block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(four_processes_in_one_slot_use_one_buffer),
        DAEMON_TEST(every_turn_matches_gallocr_in_no_more_bytes),
        DAEMON_TEST(a_kv_cache_lasts_from_turn_to_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
