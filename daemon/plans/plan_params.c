#include "daemon/plans/plan_params.h"

#include "daemon/plans/graph_reader.h"
#include "proto/array.h"
#include "proto/problem_codec.h"

static bool read_problem(struct decoded *decoded, const msgpack_object *buffers,
                         const msgpack_object *graph, struct mp_error *error)
{
    if (!buffers == !graph)
        return mp_fail(error, MP_INVALID, "give either \"buffers\" or \"graph\"");
    if (buffers)
        return mp_read_problem(buffers, &decoded->problem, error);
    decoded->is_graph = true;
    if (!graph_read(graph, &decoded->graph, error))
        return false;
    decoded->sequence = mp_new_array(decoded->graph.op_count, sizeof *decoded->sequence);
    return decoded->sequence || mp_fail_allocation(error);
}

/* After the problem. */
static bool read_pools(struct decoded *decoded, const msgpack_object_array *pools,
                       const msgpack_object *problem, struct mp_error *error)
{
    struct pool_request *pooled = &decoded->pooled;
    if (!pool_request_read(pooled, pools, error))
        return false;
    if (pool_count(decoded) == 0)
        return true;
    if (decoded->options.capacity != MP_NONE)
        return mp_fail(error, MP_INVALID,
                       "a problem with pools takes no capacity; give each pool its own");
    return decoded->is_graph ? pool_request_read_tensors(pooled, problem, &decoded->graph, error)
                             : pool_request_read_columns(pooled, problem, &decoded->problem, error);
}

bool read_plan_params(struct decoded *decoded, const msgpack_object *params, struct mp_error *error)
{
    const msgpack_object *buffers = NULL, *graph = NULL;
    const msgpack_object_array *pools = NULL;
    msgpack_object_str strategy = {0};
    /* The survey has taken these two. Here they are only checked. */
    uint64_t threads;
    bool wants_progress;
    const struct mp_field fields[] = {
        {"buffers", MP_MAP, &buffers},
        {"graph", MP_MAP, &graph},
        {"pools", MP_ARRAY, &pools},
        {"strategy", MP_TEXT, &strategy},
        {"capacity", MP_NUMBER, &decoded->options.capacity},
        {"time_limit_ms", MP_NUMBER, &decoded->options.time_limit_ms},
        {"threads", MP_NUMBER, &threads},
        {"progress", MP_FLAG, &wants_progress},
        {0},
    };
    if (!mp_read_params(params, "plan", fields, error))
        return false;
    if (strategy.size >= sizeof decoded->strategy)
        return mp_fail(error, MP_INVALID, "unknown strategy %s",
                       mp_quote_bytes(strategy.ptr, strategy.size).text);
    if (strategy.ptr)
        decoded->options.strategy = memcpy(decoded->strategy, strategy.ptr, strategy.size);
    return read_problem(decoded, buffers, graph, error) &&
           read_pools(decoded, pools, buffers ? buffers : graph, error);
}

static bool read_sequence(struct decoded *decoded, const msgpack_object_array *sequence,
                          struct mp_error *error)
{
    const struct graph *graph = &decoded->graph;
    if (sequence && (!decoded->is_graph || sequence->size != graph->op_count))
        return mp_fail(error, MP_INVALID,
                       "verify: \"sequence\" must have an item for each op of a graph");
    for (size_t k = 0; k < graph->op_count; k++) {
        uint64_t op = graph->sequence[k];
        if (sequence &&
            (!mp_read_value(&sequence->ptr[k], MP_NUMBER, &op) || op >= graph->op_count))
            return mp_fail(error, MP_INVALID, "verify: sequence[%zu] must be the index of an op",
                           k);
        decoded->sequence[k] = (uint32_t)op;
    }
    return true;
}

static bool read_places(struct decoded *decoded, const msgpack_object_array *placed_in,
                        struct mp_error *error)
{
    if (pool_count(decoded) == 0)
        return !placed_in || mp_fail(error, MP_INVALID, "verify: \"placed_in\" needs \"pools\"");
    if (decoded->is_graph && !placed_in)
        return mp_fail(error, MP_INVALID,
                       "verify: a graph with pools needs \"placed_in\", a pool for each offset");
    decoded->plan.pools = mp_new_array(buffer_count(decoded), sizeof *decoded->plan.pools);
    if (!decoded->plan.pools)
        return mp_fail_allocation(error);
    return pool_request_read_places(&decoded->pooled, placed_in, buffer_count(decoded),
                                    decoded->plan.pools, error);
}

bool read_verify_params(struct decoded *decoded, const msgpack_object *params,
                        struct mp_error *error)
{
    const msgpack_object *buffers = NULL, *graph = NULL;
    const msgpack_object_array *pools = NULL, *placed_in = NULL, *offsets = NULL, *sequence = NULL;
    const struct mp_field fields[] = {
        {"buffers", MP_MAP, &buffers},
        {"graph", MP_MAP, &graph},
        {"pools", MP_ARRAY, &pools},
        {"placed_in", MP_ARRAY, &placed_in},
        {"offsets", MP_ARRAY, &offsets},
        {"sequence", MP_ARRAY, &sequence},
        {"capacity", MP_NUMBER, &decoded->options.capacity},
        {0},
    };
    if (!mp_read_params(params, "verify", fields, error) ||
        !read_problem(decoded, buffers, graph, error) || !read_sequence(decoded, sequence, error) ||
        !read_pools(decoded, pools, buffers ? buffers : graph, error) ||
        !read_places(decoded, placed_in, error))
        return false;
    if (graph && !offsets)
        return mp_fail(error, MP_INVALID, "verify: a graph needs \"offsets\"");
    size_t count = buffer_count(decoded);
    if (offsets && offsets->size != count)
        return mp_fail(error, MP_INVALID, "verify: there are %u offsets for %zu buffers",
                       offsets->size, count);
    decoded->plan.offsets = mp_new_array(count, sizeof *decoded->plan.offsets);
    if (!decoded->plan.offsets)
        return mp_fail_allocation(error);
    if (offsets)
        return mp_read_numbers(offsets, "offsets", decoded->plan.offsets, error);
    for (size_t i = 0; i < count; i++)
        decoded->plan.offsets[i] = decoded->problem.buffers[i].pin;
    decoded->offsets_are_pins = true;
    return true;
}

void decoded_clear(struct decoded *decoded)
{
    free(decoded->plan.offsets);
    free(decoded->plan.pools);
    free(decoded->sequence);
    pool_request_clear(&decoded->pooled);
    mp_problem_clear(&decoded->problem);
    graph_clear(&decoded->graph);
}
