/* Seeded random ggml graphs, against the same graphs with no bytes reused. */
#include "tests/ggml/turn.h"

#include <stdlib.h>
#include <string.h>

enum {
    GRAPHS = 400,
    MOST_STEPS = 40,
    MOST_TENSORS = 1024
};

typedef struct ggml_tensor tensor;

struct scene {
    uint64_t state;
    struct ggml_context *context;
    struct ggml_cgraph *graph;
    tensor *values[MOST_STEPS + 1]; /* contiguous matrices of floats */
    size_t count;
};

static size_t below(struct scene *scene, size_t limit)
{
    scene->state = scene->state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(scene->state >> 33) % limit;
}

static tensor *leaf(struct scene *scene, int64_t columns, int64_t rows)
{
    tensor *made = ggml_new_tensor_2d(scene->context, GGML_TYPE_F32, columns, rows);
    if (below(scene, 2))
        ggml_set_input(made);
    return made;
}

/* Recent values are likelier, so that many die young. */
static tensor *pick(struct scene *scene)
{
    size_t reach = below(scene, 3) ? 1 + below(scene, 2) : scene->count;
    return scene->values[scene->count - 1 - below(scene, reach) % scene->count];
}

static tensor *partner(struct scene *scene, tensor *x)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        tensor *other = pick(scene);
        if (ggml_are_same_shape(other, x) && (other != x || attempt == 3))
            return other;
    }
    return leaf(scene, x->ne[0], x->ne[1]);
}

static tensor *some_row(struct scene *scene, tensor *x)
{
    return ggml_view_1d(scene->context, x, x->ne[0], below(scene, (size_t)x->ne[1]) * x->nb[1]);
}

static tensor *rotated(struct scene *scene, tensor *x, bool back)
{
    struct ggml_context *c = scene->context;
    tensor *positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, x->ne[1]);
    tensor *heads = ggml_reshape_3d(c, x, x->ne[0], 1, x->ne[1]);
    int mode = below(scene, 2) ? GGML_ROPE_TYPE_NEOX : GGML_ROPE_TYPE_NORMAL;
    heads = (back ? ggml_rope_ext_back : ggml_rope_ext)(c, heads, positions, NULL, (int)x->ne[0],
                                                        mode, 0, 10000, 1, 0, 1, 0, 0);
    return ggml_reshape_2d(c, heads, x->ne[0], x->ne[1]);
}

/* The ops that may work in place. */
static tensor *elementwise(struct scene *scene, tensor *x)
{
    struct ggml_context *c = scene->context;
    tensor *y = partner(scene, x);
    /* clang-format off */
    switch (below(scene, 18)) {
    case 0: return ggml_add(c, x, y);
    case 1: return ggml_sub(c, x, y);
    case 2: return ggml_tanh(c, ggml_mul(c, x, y));
    case 3: return ggml_div(c, x, ggml_exp(c, ggml_tanh(c, y)));
    case 4: return ggml_sqrt(c, ggml_sqr(c, x));
    case 5: return ggml_log(c, ggml_scale_bias(c, ggml_abs(c, x), 0.5F, 1));
    case 6: return ggml_rms_norm(c, x, 1e-3F);
    case 7: return ggml_mul(c, ggml_rms_norm(c, x, 1e-3F), y);
    case 8: return ggml_mul(c, y, ggml_rms_norm(c, x, 1e-3F));
    case 9: return ggml_soft_max_ext(c, x, y, 0.5F, 0);
    case 10: return ggml_diag_mask_zero(c, x, 1);
    case 11: return ggml_soft_max(c, ggml_diag_mask_inf(c, x, 1));
    case 12: return rotated(scene, x, below(scene, 2));
    case 13: return ggml_silu_back(c, x, y);
    case 14: return ggml_rms_norm_back(c, x, y, 1);
    case 15: return ggml_soft_max_ext_back(c, x, ggml_tanh(c, y), 0.1F, 0);
    case 16: return ggml_add(c, ggml_fill(c, x, 2), y);
    default: return ggml_add(c, x, x);
    }
    /* clang-format on */
}

/* Views, writes through them, and ops that change the shape. */
static tensor *structural(struct scene *scene, tensor *x)
{
    struct ggml_context *c = scene->context;
    int64_t columns = x->ne[0], rows = x->ne[1], side = 4 + 2 * (int64_t)below(scene, 12);
    int64_t half = (rows + 3) / 4 * 2;
    /* clang-format off */
    switch (below(scene, 13)) {
    case 0: return ggml_add(c, x, some_row(scene, x));
    case 1: return columns == rows ? ggml_sub(c, x, ggml_cont(c, ggml_transpose(c, x))) : x;
    case 2: return ggml_cont(c, ggml_transpose(c, x));
    case 3: return ggml_reshape_2d(c, x, rows, columns);
    case 4: return ggml_view_2d(c, x, columns, half, x->nb[1], (size_t)(rows - half) * x->nb[1]);
    case 5: return ggml_tanh(c, ggml_mul_mat(c, leaf(scene, columns, side), x));
    case 6: return ggml_scale_inplace(c, x, 0.75F);
    case 7: return ggml_add_inplace(c, x, leaf(scene, columns, 1));
    case 8: return ggml_cpy(c, ggml_neg(c, x), partner(scene, x));
    case 9: return ggml_cast(c, ggml_cast(c, ggml_tanh(c, x), GGML_TYPE_F16), GGML_TYPE_F32);
    case 10: return rows < 32 ? ggml_concat(c, x, partner(scene, x), 1) : x;
    case 11: return ggml_set_rows(c, x, leaf(scene, columns, 2),
                                  ggml_new_tensor_1d(c, GGML_TYPE_I32, 2));
    default: return columns == rows ? ggml_sub(c, x, ggml_transpose(c, x)) : x;
    }
    /* clang-format on */
}

static struct scene scene_new(uint64_t seed)
{
    struct scene scene = {seed * 0x9e3779b97f4a7c15U, new_context(MOST_TENSORS)};
    scene.graph = ggml_new_graph_custom(scene.context, MOST_TENSORS, false);
    tensor *first = leaf(&scene, 8, below(&scene, 2) ? 8 : 18);
    scene.values[scene.count++] = ggml_neg(scene.context, first);
    for (size_t steps = 1 + below(&scene, MOST_STEPS); steps > 0; steps--) {
        tensor *x = pick(&scene);
        tensor *made = below(&scene, 2) ? elementwise(&scene, x) : structural(&scene, x);
        scene.values[scene.count++] = made;
        /* gallocr ignores the flag on a view, so its size would be no measure. */
        if (!made->view_src && below(&scene, 16) == 0)
            ggml_set_output(made);
        if (steps == 1 || below(&scene, 4) == 0)
            ggml_build_forward_expand(scene.graph, made);
    }
    return scene;
}

static void compute(struct scene *scene, ggml_backend_t cpu)
{
    struct ggml_context *c = scene->context;
    for (tensor *t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t)) {
        uint64_t state = scene->state++;
        for (int i = 0; t->op == GGML_OP_NONE && t->data && i < ggml_nelements(t); i++) {
            state = state * 6364136223846793005U + 1;
            if (t->type == GGML_TYPE_I32)
                ((int32_t *)t->data)[i] = i;
            else
                ((float *)t->data)[i] = (float)(state >> 40) / (1 << 23) - 1;
        }
    }
    assert_int_equal(ggml_backend_graph_compute(cpu, scene->graph), GGML_STATUS_SUCCESS);
}

static bool is_result(struct ggml_cgraph *graph, int n)
{
    const tensor *node = ggml_graph_node(graph, n);
    for (int later = n + 1; later < ggml_graph_n_nodes(graph); later++)
        for (int s = 0; s < GGML_MAX_SRC; s++)
            if (ggml_graph_node(graph, later)->src[s] == node)
                return node->flags & GGML_TENSOR_FLAG_OUTPUT;
    return true;
}

static bool has_same_results(const struct scene *scene, const struct scene *reference)
{
    for (int n = 0; n < ggml_graph_n_nodes(scene->graph); n++) {
        const tensor *got = ggml_graph_node(scene->graph, n);
        const tensor *wanted = ggml_graph_node(reference->graph, n);
        if (is_result(scene->graph, n) && memcmp(got->data, wanted->data, ggml_nbytes(got)) != 0)
            return false;
    }
    return true;
}

/*
 * gallocr saves bytes in ways that can spoil results: it lets two backward ops overwrite a source
 * that they read later, and it takes a cast that nobody reads for dead.
 */
static bool has_gallocr_hazard(struct ggml_cgraph *graph)
{
    for (int n = 0; n < ggml_graph_n_nodes(graph); n++) {
        const tensor *node = ggml_graph_node(graph, n);
        if ((node->op == GGML_OP_RMS_NORM_BACK && node->data == node->src[0]->data) ||
            (node->op == GGML_OP_SOFT_MAX_BACK && node->data == node->src[1]->data) ||
            (node->src[1] == node && is_result(graph, n)))
            return true;
    }
    return false;
}

struct tally {
    int compared, larger, hazards, spoiled;
    double ratios;
};

static void compare_with_gallocr(struct tally *tally, ggml_backend_t cpu, uint64_t seed,
                                 const struct scene *reference, uint64_t peak)
{
    struct scene scene = scene_new(seed);
    ggml_gallocr_t gallocr = ggml_gallocr_new(ggml_backend_cpu_buffer_type());
    assert_true(ggml_gallocr_alloc_graph(gallocr, scene.graph));
    if (has_gallocr_hazard(scene.graph)) {
        compute(&scene, cpu);
        tally->hazards++;
        tally->spoiled += !has_same_results(&scene, reference);
    } else {
        double ratio = (double)peak / (double)ggml_gallocr_get_buffer_size(gallocr, 0);
        if (ratio > 1)
            print_message("seed %d needs %.3f of gallocr's bytes\n", (int)seed, ratio);
        tally->compared++;
        tally->larger += ratio > 1;
        tally->ratios += ratio;
    }
    ggml_gallocr_free(gallocr);
    ggml_free(scene.context);
}

static void check_graph(struct tally *tally, memplan_connection *connection, ggml_backend_t cpu,
                        uint64_t seed)
{
    struct scene apart = scene_new(seed), planned = scene_new(seed);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(apart.context, cpu);
    compute(&apart, cpu);
    memplan_plan *plan = solve_graph(connection, planned.graph);
    struct turn turn = begin_turn(connection, plan, planned.graph);
    compute(&planned, cpu);
    if (!has_same_results(&planned, &apart))
        fail_msg("seed %d gives other results", (int)seed);
    end_turn(turn);
    compare_with_gallocr(tally, cpu, seed, &apart, memplan_plan_peak(plan));
    memplan_plan_free(plan);
    ggml_backend_buffer_free(buffer);
    ggml_free(apart.context);
    ggml_free(planned.context);
}

static void results_are_the_same_in_no_more_bytes_than_gallocr(void **state)
{
    const struct fixture *fixture = *state;
    const char *wanted = getenv("GRAPHS");
    uint64_t graphs = wanted ? strtoull(wanted, NULL, 10) : GRAPHS;
    ggml_backend_t cpu = new_cpu(1);
    struct tally tally = {0};
    for (uint64_t seed = 0; seed < graphs; seed++)
        check_graph(&tally, fixture->connection, cpu, seed);
    ggml_backend_free(cpu);
    print_message("%d of %d peaks are above gallocr's, and the mean ratio is %.3f; of %d more "
                  "graphs with a hazard, gallocr spoils %d\n",
                  tally.larger, tally.compared, tally.ratios / tally.compared, tally.hazards,
                  tally.spoiled);
    assert_true(tally.compared > tally.hazards);
    assert_int_equal(tally.larger, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(results_are_the_same_in_no_more_bytes_than_gallocr),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
