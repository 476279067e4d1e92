/* The adapter's rules for single tensors, and what it refuses. */
#include "tests/ggml/turn.h"

#include <stdlib.h>

enum {
    LENGTH = 64,
    BYTES = LENGTH * sizeof(float),
    LONG_CHAIN = 20000
};

typedef struct ggml_tensor tensor;

/* Each test has these to itself. */
static memplan_connection *connection;
static struct ggml_context *c;

static int set_up(void **state)
{
    int status = set_up_daemon(state);
    connection = ((struct fixture *)*state)->connection;
    c = new_context(2 * LONG_CHAIN);
    return status;
}

static int clean_up(void **state)
{
    ggml_free(c);
    return tear_down(state);
}

static tensor *vector(int64_t length)
{
    return ggml_new_tensor_1d(c, GGML_TYPE_F32, length);
}

static struct ggml_cgraph *graph_of(tensor *result)
{
    struct ggml_cgraph *graph = ggml_new_graph_custom(c, 64, false);
    ggml_build_forward_expand(graph, result);
    return graph;
}

static uint64_t peak_of(tensor *result)
{
    memplan_plan *plan = solve_graph(connection, graph_of(result));
    uint64_t peak = memplan_plan_peak(plan);
    memplan_plan_free(plan);
    return peak;
}

static struct turn begin(struct ggml_cgraph *graph)
{
    memplan_plan *plan = solve_graph(connection, graph);
    struct turn turn = begin_turn(connection, plan, graph);
    memplan_plan_free(plan);
    return turn;
}

static void compute(struct ggml_cgraph *graph)
{
    ggml_backend_t cpu = new_cpu(1);
    assert_int_equal(ggml_backend_graph_compute(cpu, graph), GGML_STATUS_SUCCESS);
    ggml_backend_free(cpu);
}

static void ops_work_in_place_only_where_that_is_safe(void **state)
{
    (void)state;
    tensor *x = vector(LENGTH), *square = ggml_reshape_2d(c, x, 8, 8);
    assert_int_equal(peak_of(ggml_add(c, x, x)), BYTES);
    assert_int_equal(peak_of(ggml_sqr(c, square)), BYTES);
    assert_int_equal(peak_of(ggml_add(c, x, ggml_view_1d(c, x, 8, 0))), 2 * BYTES);
    assert_int_equal(peak_of(ggml_add(c, ggml_transpose(c, square), square)), 2 * BYTES);
    assert_int_equal(peak_of(ggml_cumsum(c, x)), 2 * BYTES);
    ggml_set_output(square);
    assert_int_equal(peak_of(ggml_sqr(c, square)), 2 * BYTES);
}

static void a_product_that_may_be_fused_lies_on_its_norm(void **state)
{
    (void)state;
    tensor *norm = ggml_rms_norm(c, vector(LENGTH), 1), *y = ggml_mul(c, vector(LENGTH), norm);
    struct turn turn = begin(graph_of(y));
    assert_ptr_equal(y->data, norm->data);
    end_turn(turn);
}

static void parameters_leaf_views_and_empty_tensors_are_bound(void **state)
{
    (void)state;
    tensor *parameter = vector(LENGTH), *hidden = vector(LENGTH), *x = vector(LENGTH);
    ggml_set_param(parameter);
    tensor *nothing = ggml_concat(c, ggml_sqr(c, vector(0)), ggml_view_1d(c, x, 0, 2 * BYTES), 0);
    tensor *sum = ggml_add(c, ggml_sum(c, x), ggml_sum(c, parameter));
    tensor *flagged = ggml_sum(c, ggml_view_tensor(c, hidden));
    ggml_set_input(flagged);
    tensor *y = ggml_cast(c, ggml_add(c, sum, flagged), GGML_TYPE_F16);
    struct ggml_cgraph *graph = graph_of(y);
    ggml_build_forward_expand(graph, nothing);
    struct turn turn = begin(graph);
    ggml_set_f32(x, 1);
    ggml_set_f32(parameter, 2);
    ggml_set_f32(hidden, 4);
    compute(graph);
    assert_int_equal((int)ggml_get_f32_1d(y, 0), 7 * LENGTH);
    assert_non_null(nothing->data);
    end_turn(turn);
    assert_true(!hidden->data && !nothing->data);
    end_turn(begin(graph_of(ggml_sqr(c, vector(0)))));
}

static void the_callers_tensors_are_left_alone(void **state)
{
    (void)state;
    float weights[2] = {3, 5};
    tensor *weight = vector(2), *x = vector(1);
    tensor *early = ggml_view_1d(c, weight, 1, sizeof(float));
    weight->data = weights;
    tensor *late = ggml_view_1d(c, weight, 1, 0), *y = ggml_mul(c, ggml_add(c, early, late), x);
    struct ggml_cgraph *graph = graph_of(y);
    struct turn turn = begin(graph);
    ggml_set_f32(x, 2);
    compute(graph);
    assert_int_equal((int)ggml_get_f32_1d(y, 0), 16);
    end_turn(turn);
    assert_true(weight->data == weights && late->data == weights && !early->data);
    assert_true(weights[0] == 3 && weights[1] == 5);
}

static void a_long_graph_with_one_name_is_planned(void **state)
{
    (void)state;
    struct ggml_cgraph *graph = ggml_new_graph_custom(c, LONG_CHAIN, false);
    tensor *x = vector(LENGTH), *y = x;
    for (int i = 0; i < LONG_CHAIN; i++) {
        y = ggml_set_name(i % 2 ? ggml_dup(c, y) : ggml_scale_bias(c, y, 1, 1), "\xff");
        ggml_build_forward_expand(graph, y);
    }
    struct turn turn = begin(graph);
    assert_int_equal(memplan_plan_peak(memplan_region_plan(turn.region)), 2 * BYTES);
    ggml_set_f32(x, 0);
    compute(graph);
    assert_int_equal((int)ggml_get_f32_1d(y, LENGTH - 1), LONG_CHAIN / 2);
    end_turn(turn);
}

static void expect_refusal(tensor *result, memplan_region *region, const char *part)
{
    memplan_error *error = NULL;
    assert_null(memplan_ggml_bind(graph_of(result), region, &error));
    expect_error(&error, MEMPLAN_INVALID, part);
    assert_null(result->data);
}

static void a_plan_serves_only_graphs_built_alike(void **state)
{
    (void)state;
    tensor *x = ggml_set_name(vector(LENGTH), "x"), *h = ggml_set_name(ggml_dup(c, x), "h");
    memplan_plan *plan = solve_graph(connection, graph_of(ggml_sqr(c, h)));
    end_turn(begin_turn(connection, plan, graph_of(ggml_sqr(c, ggml_dup(c, vector(LENGTH))))));

    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    expect_refusal(h, region, "the graph has 1 nodes");
    expect_refusal(ggml_sqr(c, ggml_dup(c, vector(LENGTH + 1))), region, "has another size");
    expect_refusal(ggml_sqr_inplace(c, h), region, "\"h\" would be overwritten");
    expect_refusal(ggml_add(c, h, x), region, "\"x\" is live at other steps");
    expect_refusal(ggml_cumsum(c, h), region, "\"h\" would be overwritten");
    ggml_set_output(h);
    expect_refusal(ggml_sqr(c, h), region, "\"h\" would be overwritten");
    assert_true(memplan_release(region, NULL));
    memplan_plan_free(plan);

    region = reserve_one(connection, MIB, NULL);
    expect_refusal(h, region, "plan is not for this ggml graph");
    assert_true(memplan_release(region, NULL));
}

static void a_bound_graph_keeps_its_region(void **state)
{
    (void)state;
    struct ggml_cgraph *graph = graph_of(ggml_sqr(c, vector(LENGTH)));
    struct turn turn = begin(graph);
    memplan_error *error = NULL;
    assert_false(memplan_release(turn.region, &error));
    expect_error(&error, MEMPLAN_BUSY, "lock");
    assert_null(memplan_ggml_bind(graph, turn.region, &error));
    expect_error(&error, MEMPLAN_INVALID, "unbind it");
    assert_null(memplan_ggml_solve(connection, graph, NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "unbind it");
    end_turn(turn);
}

static void a_view_made_in_an_earlier_turn_moves_too(void **state)
{
    (void)state;
    tensor *x = vector(LENGTH);
    struct turn first = begin(graph_of(ggml_sqr(c, x)));
    tensor *view = ggml_view_1d(c, x, 8, 0);
    memplan_ggml_unbind(first.binding);
    struct turn second = begin(graph_of(ggml_sum(c, view)));
    assert_ptr_equal(view->data, x->data);
    end_turn(second);
    assert_null(view->data);
    assert_true(memplan_release(first.region, NULL));
}

static void a_region_may_be_attached_but_not_published(void **state)
{
    (void)state;
    tensor *y = ggml_sqr(c, vector(LENGTH));
    struct ggml_cgraph *graph = graph_of(y);
    memplan_plan *plan = solve_graph(connection, graph);
    memplan_region *named = memplan_reserve(connection, plan, "named", NULL, NULL);
    struct turn turn = {memplan_attach(connection, "named", NULL, NULL)};
    turn.binding = memplan_ggml_bind(graph, turn.region, NULL);
    assert_ptr_equal(y->data, memplan_region_data(named));
    end_turn(turn);

    memplan_error *error = NULL;
    memplan_region *published = memplan_get_or_create(connection, plan, "weights", NULL, NULL);
    assert_true(memplan_publish(published, NULL));
    assert_null(memplan_ggml_bind(graph, published, &error));
    expect_error(&error, MEMPLAN_DENIED, "read-only");
    assert_true(memplan_release(published, NULL) && memplan_release(named, NULL));
    memplan_plan_free(plan);
}

static void mistakes_are_named(void **state)
{
    (void)state;
    memplan_error *error = NULL;
    assert_null(memplan_ggml_solve(connection, NULL, NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "graph is NULL");
    assert_null(memplan_ggml_solve(connection, graph_of(vector(1)), NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "no nodes");
    tensor *x = ggml_set_name(vector(LENGTH), "x");
    assert_null(
        memplan_ggml_solve(connection, graph_of(ggml_view_2d(c, x, 8, 2, BYTES, 0)), NULL, &error));
    expect_error(&error, MEMPLAN_INVALID, "past the end of \"x\"");
    expect_refusal(ggml_sqr(c, x), NULL, "region is NULL");
    memplan_ggml_unbind(NULL);

    x->buffer = ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), 0);
    memplan_plan *plan = solve_graph(connection, graph_of(ggml_sqr(c, x)));
    memplan_region *region = memplan_reserve(connection, plan, NULL, NULL, NULL);
    expect_refusal(ggml_sqr(c, x), region, "\"x\" has a buffer but no data");
    assert_true(memplan_release(region, NULL));
    memplan_plan_free(plan);
    ggml_backend_buffer_free(x->buffer);
}

#define RULE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(ops_work_in_place_only_where_that_is_safe),
        RULE_TEST(a_product_that_may_be_fused_lies_on_its_norm),
        RULE_TEST(parameters_leaf_views_and_empty_tensors_are_bound),
        RULE_TEST(the_callers_tensors_are_left_alone),
        RULE_TEST(a_long_graph_with_one_name_is_planned),
        RULE_TEST(a_plan_serves_only_graphs_built_alike),
        RULE_TEST(a_bound_graph_keeps_its_region),
        RULE_TEST(a_view_made_in_an_earlier_turn_moves_too),
        RULE_TEST(a_region_may_be_attached_but_not_published),
        RULE_TEST(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
