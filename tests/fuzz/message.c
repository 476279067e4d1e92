/* A connection's bytes, through the frame scanner, the envelope and the readers of problems. */
#include "tests/fuzz/fuzz.h"

#include "daemon/base/params.h"
#include "daemon/plans/graph_reader.h"
#include "daemon/plans/pool_reader.h"
#include "daemon/rpc/envelope.h"
#include "proto/frame.h"
#include "proto/problem_codec.h"

/* However the bytes arrive, the verdict must be the same. */
static bool is_whole(const char *bytes, size_t *size)
{
    struct mp_error error;
    struct mp_frame at_once = {0}, in_pieces = {0};
    enum mp_frame_state state = MP_FRAME_PARTIAL;
    for (size_t arrived = 0; arrived < *size && state == MP_FRAME_PARTIAL;) {
        arrived += 1 + arrived / 16;
        state = mp_frame_scan(&in_pieces, bytes, arrived < *size ? arrived : *size, &error);
    }
    REQUIRE(state == mp_frame_scan(&at_once, bytes, *size, &error));
    if (state != MP_FRAME_WHOLE)
        return false;
    REQUIRE(at_once.size == in_pieces.size && at_once.size <= *size);
    *size = at_once.size;
    return true;
}

static void check_wishes(const struct pool_request *pooled, size_t count)
{
    for (size_t k = 0; k < count; k++)
        REQUIRE(pooled->required[k] < pooled->pools.count || pooled->required[k] == MP_NO_POOL);
}

static void read_buffers(const msgpack_object *buffers, struct pool_request pooled)
{
    struct mp_error error;
    struct mp_problem problem = {0};
    if (mp_read_problem(buffers, &problem, &error)) {
        for (size_t k = 0; k < problem.count; k++)
            REQUIRE(problem.buffers[k].lower < problem.buffers[k].upper &&
                    problem.buffers[k].alignment > 0);
        if (pool_request_read_columns(&pooled, buffers, &problem, &error))
            check_wishes(&pooled, problem.count);
    }
    pool_request_clear(&pooled);
    mp_problem_clear(&problem);
}

static void read_graph(const msgpack_object *map, struct pool_request pooled)
{
    struct mp_error error;
    struct graph graph = {0};
    if (graph_read(map, &graph, &error) && pool_request_read_tensors(&pooled, map, &graph, &error))
        check_wishes(&pooled, graph.buffer_count);
    pool_request_clear(&pooled);
    graph_clear(&graph);
}

static void read_params(const msgpack_object *params)
{
    const msgpack_object *buffers = NULL, *graph_map = NULL;
    const msgpack_object_array *pools = NULL;
    msgpack_object_str strategy;
    uint64_t capacity;
    bool progress;
    const struct mp_field fields[] = {
        {"buffers", MP_MAP, &buffers},
        {"graph", MP_MAP, &graph_map},
        {"strategy", MP_TEXT, &strategy},
        {"capacity", MP_NUMBER, &capacity},
        {"progress", MP_FLAG, &progress},
        {"pools", MP_ARRAY, &pools},
        {0},
    };
    struct mp_error error;
    struct pool_request pooled = {0};
    if (!mp_read_params(params, "plan", fields, &error) ||
        !pool_request_read(&pooled, pools, &error))
        return;
    if (buffers)
        read_buffers(buffers, pooled);
    if (graph_map)
        read_graph(graph_map, pooled);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    bool whole = size > 0 && is_whole(bytes, &size);
    /* The daemon also reads the envelope of a message that it refuses. */
    struct envelope envelope;
    if (!envelope_read(&envelope, bytes, size) || !whole || !envelope.well_formed)
        return 0;
    struct mp_error error;
    msgpack_unpacked unpacked;
    const msgpack_object *params =
        params_unpack(&unpacked, bytes + envelope.params_at, size - envelope.params_at, &error);
    if (params)
        read_params(params);
    msgpack_unpacked_destroy(&unpacked);
    return 0;
}
