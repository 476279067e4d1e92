#include "tests/ggml/turn.h"

#include <string.h>

struct ggml_context *new_context(size_t tensors)
{
    size_t size = tensors * ggml_tensor_overhead() + ggml_graph_overhead_custom(tensors, false);
    return ggml_init((struct ggml_init_params){.mem_size = size, .no_alloc = true});
}

ggml_backend_t new_cpu(int threads)
{
    ggml_backend_t cpu = ggml_backend_cpu_init();
    ggml_backend_cpu_set_n_threads(cpu, threads);
    return cpu;
}

memplan_plan *solve_graph(memplan_connection *connection, struct ggml_cgraph *graph)
{
    memplan_error *error = NULL;
    memplan_plan *plan = memplan_ggml_solve(connection, graph, NULL, &error);
    assert_string_equal(memplan_error_message(error), "");
    return plan;
}

struct turn begin_turn(memplan_connection *connection, const memplan_plan *plan,
                       struct ggml_cgraph *graph)
{
    memplan_error *error = NULL;
    struct turn turn = {memplan_reserve(connection, plan, NULL, NULL, &error)};
    turn.binding = memplan_ggml_bind(graph, turn.region, &error);
    assert_string_equal(memplan_error_message(error), "");
    memset(memplan_region_data(turn.region), MEMPLAN_DEAD_BYTE, memplan_region_size(turn.region));
    return turn;
}

void end_turn(struct turn turn)
{
    memplan_ggml_unbind(turn.binding);
    assert_true(memplan_release(turn.region, NULL));
}
