#include <err.h>
#include <ggml-cpu.h>
#include <memplan-ggml.h>

int main(void)
{
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *x = ggml_new_tensor_1d(context, GGML_TYPE_F32, 3);
    struct ggml_tensor *y = ggml_sum(context, ggml_sqr(context, x));
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, y);
    ggml_backend_t cpu = ggml_backend_cpu_init();

    memplan_error *error = NULL;
    memplan_connection *connection = memplan_connect(NULL, &error);
    memplan_plan *plan = memplan_ggml_solve(connection, graph, NULL, &error);
    memplan_options *turn = memplan_options_new();
    memplan_options_set_group(turn, "compute", 1);
    memplan_options_set_wait(turn, 60000);

    for (int request = 1; request <= 2; request++) {
        memplan_region *region = memplan_reserve(connection, plan, NULL, turn, &error);
        memplan_ggml_binding *binding = memplan_ggml_bind(graph, region, &error);
        if (!binding)
            errx(1, "%s", memplan_error_message(error));
        float input[3] = {(float)request, 2, 3}, output;
        ggml_backend_tensor_set(x, input, 0, sizeof input);
        ggml_backend_graph_compute(cpu, graph);
        ggml_backend_tensor_get(y, &output, 0, sizeof output);
        memplan_ggml_unbind(binding);
        memplan_release(region, &error);
        printf("%g\n", output); /* 14, then 17 */
    }

    memplan_options_free(turn);
    memplan_plan_free(plan);
    memplan_disconnect(connection);
    ggml_backend_free(cpu);
    ggml_free(context);
}
