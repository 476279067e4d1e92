/*
 * A program that uses ggml as llama.cpp does and knows nothing of memplan. Each argument is a step;
 * see `main`. test_exec.py compiles it.
 */
#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 1024,
    BYTES = WIDTH * WIDTH * 4
};

struct matrix {
    struct ggml_context *context;
    struct ggml_tensor *tensor;
    ggml_backend_buffer_t buffer;
};

static struct ggml_context *new_context(bool no_alloc)
{
    return ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = no_alloc});
}

/* With `memory`, the buffer only borrows it, as from a mapped file. */
static struct matrix new_matrix(enum ggml_backend_buffer_usage usage, void *memory)
{
    struct matrix matrix = {.context = new_context(true)};
    matrix.tensor = ggml_new_tensor_2d(matrix.context, GGML_TYPE_F32, WIDTH, WIDTH);
    matrix.buffer = memory ? ggml_backend_cpu_buffer_from_ptr(memory, BYTES)
                           : ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), BYTES);
    ggml_backend_tensor_alloc(matrix.buffer, matrix.tensor,
                              ggml_backend_buffer_get_base(matrix.buffer));
    ggml_backend_buffer_set_usage(matrix.buffer, usage);
    return matrix;
}

static void fill(struct matrix matrix, unsigned seed)
{
    float *values = matrix.tensor->data;
    for (size_t i = 0; i < BYTES / sizeof *values; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (float)(seed >> 28);
    }
}

static void print_sum(struct matrix matrix)
{
    struct ggml_context *context = new_context(false);
    struct ggml_tensor *ones = ggml_set_f32(ggml_new_tensor_1d(context, GGML_TYPE_F32, WIDTH), 1);
    struct ggml_tensor *sum = ggml_sum(context, ggml_mul_mat(context, matrix.tensor, ones));
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, sum);
    ggml_graph_compute_with_ctx(context, graph, 1);
    printf("%.0f\n", ggml_get_f32_1d(sum, 0));
    ggml_free(context);
}

static void free_matrix(struct matrix matrix)
{
    ggml_backend_buffer_free(matrix.buffer);
    ggml_free(matrix.context);
}

int main(int argc, char **argv)
{
    static _Alignas(64) char borrowed[BYTES];
    static struct matrix stack[8];
    struct matrix *top = stack;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];
        if (strcmp(step, "weights") == 0)
            *++top = new_matrix(GGML_BACKEND_BUFFER_USAGE_WEIGHTS, NULL);
        else if (strcmp(step, "mapped") == 0)
            *++top = new_matrix(GGML_BACKEND_BUFFER_USAGE_WEIGHTS, borrowed);
        else if (strcmp(step, "cache") == 0)
            *++top = new_matrix(GGML_BACKEND_BUFFER_USAGE_ANY, NULL);
        else if (strcmp(step, "compute") == 0)
            *++top = new_matrix(GGML_BACKEND_BUFFER_USAGE_COMPUTE, NULL);
        else if (strcmp(step, "demote") == 0)
            ggml_backend_buffer_set_usage(top->buffer, GGML_BACKEND_BUFFER_USAGE_ANY);
        else if (strcmp(step, "sum") == 0)
            print_sum(*top);
        else if (strcmp(step, "sum-first") == 0)
            print_sum(stack[1]);
        else if (strcmp(step, "free") == 0)
            free_matrix(*top--);
        else if (strcmp(step, "pause") == 0)
            (void)(puts("paused") + getchar());
        else
            fill(*top, (unsigned)strtoul(step, NULL, 10));
    }
    return 0;
}
