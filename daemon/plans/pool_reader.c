#include "daemon/plans/pool_reader.h"

#include "proto/array.h"
#include "proto/graph_keys.h"

#include <stdio.h>

bool pool_request_read(struct pool_request *request, const msgpack_object_array *pools,
                       struct mp_error *error)
{
    for (size_t i = 0; pools && i < pools->size; i++) {
        msgpack_object_str name;
        uint64_t capacity = MP_NONE;
        const struct mp_field fields[] = {
            {"name", MP_TEXT, &name, MP_REQUIRED}, {"capacity", MP_NUMBER, &capacity}, {0}};
        if (!mp_read_params(&pools->ptr[i], "a pool", fields, error) ||
            !mp_pools_add(&request->pools, name.ptr, name.size, capacity, error))
            return false;
    }
    return true;
}

static bool set_defaults(struct pool_request *request, size_t count, struct mp_error *error)
{
    request->required = mp_new_array(count, sizeof *request->required);
    request->accesses = mp_new_array(count, sizeof *request->accesses);
    if (!request->required || !request->accesses)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < count; i++) {
        request->required[i] = MP_NO_POOL;
        request->accesses[i] = MP_NONE;
    }
    return true;
}

/* An empty name leaves the buffer free. */
static bool require(struct pool_request *request, size_t index, msgpack_object_str name,
                    const char *noun, const struct mp_names *ids, struct mp_error *error)
{
    const struct mp_pools *pools = &request->pools;
    request->required[index] = mp_pools_find(pools, name.ptr, name.size);
    if (name.size == 0 || request->required[index] != MP_NO_POOL)
        return true;
    char known[MP_MAX_POOLS * (MP_MAX_POOL_NAME + 2) + 1] = "";
    for (size_t i = 0, at = 0; i < pools->count; i++)
        at += (size_t)snprintf(known + at, sizeof known - at, "%s%s", i ? ", " : "",
                               pools->items[i].name);
    return mp_fail_at(error, MP_INVALID, index, "%s %s: unknown pool %s; the pools are %s", noun,
                      mp_quote(mp_name(ids, index)).text, mp_quote_bytes(name.ptr, name.size).text,
                      known);
}

static bool read_cell(const msgpack_object_array *column, const char *what, size_t index,
                      enum mp_type type, void *value, struct mp_error *error)
{
    return !column || column->ptr[index].type == MSGPACK_OBJECT_NIL ||
           mp_read_value(&column->ptr[index], type, value) ||
           mp_fail_at(error, MP_INVALID, index, "%s[%zu] must be %s", what, index,
                      mp_type_name(type));
}

bool pool_request_read_columns(struct pool_request *request, const msgpack_object *buffers,
                               const struct mp_problem *problem, struct mp_error *error)
{
    const msgpack_object_array *names = NULL, *accesses = NULL;
    const struct mp_field fields[] = {
        {"pool", MP_ARRAY, &names}, {"accesses", MP_ARRAY, &accesses}, {0}};
    if (!mp_read_result(buffers, "buffers", fields, error) ||
        !set_defaults(request, problem->count, error))
        return false;
    for (size_t i = 0; i < problem->count; i++) {
        msgpack_object_str name = {0};
        if (!read_cell(names, "buffers: pool", i, MP_TEXT, &name, error) ||
            !read_cell(accesses, "buffers: accesses", i, MP_NUMBER, &request->accesses[i], error) ||
            !require(request, i, name, "buffer", &problem->ids, error))
            return false;
    }
    return true;
}

bool pool_request_read_tensors(struct pool_request *request, const msgpack_object *map,
                               const struct graph *graph, struct mp_error *error)
{
    const msgpack_object_array *tensors;
    const struct mp_field graph_fields[] = {
        {mp_key_forms[MP_GRAPH_TENSORS].name, MP_ARRAY, &tensors, MP_REQUIRED}, {0}};
    if (!mp_read_result(map, "graph", graph_fields, error) ||
        !set_defaults(request, graph->buffer_count, error))
        return false;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        msgpack_object_str name = {0};
        const struct mp_field fields[] = {
            {mp_key_forms[MP_TENSOR_POOL].name, MP_TEXT, &name},
            {mp_key_forms[MP_TENSOR_ACCESSES].name, MP_NUMBER, &request->accesses[i]},
            {0},
        };
        if (!mp_read_result(&tensors->ptr[i], "a tensor", fields, error) ||
            !require(request, i, name, "tensor", &graph->ids, error))
            return false;
    }
    return true;
}

bool pool_request_read_places(const struct pool_request *request,
                              const msgpack_object_array *placed_in, size_t count, uint8_t *pools,
                              struct mp_error *error)
{
    if (!placed_in) {
        memcpy(pools, request->required, count);
        return true;
    }
    if (placed_in->size != count)
        return mp_fail(error, MP_INVALID, "verify: \"placed_in\" has %u items for %zu buffers",
                       placed_in->size, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t pool = MP_NONE;
        if (!read_cell(placed_in, "verify: placed_in", i, MP_NUMBER, &pool, error))
            return false;
        if (pool != MP_NONE && pool >= request->pools.count)
            return mp_fail_at(error, MP_INVALID, i,
                              "verify: placed_in[%zu] must be the index of one of the %zu pools", i,
                              request->pools.count);
        pools[i] = pool == MP_NONE ? MP_NO_POOL : (uint8_t)pool;
    }
    return true;
}

void pool_request_clear(struct pool_request *request)
{
    free(request->required);
    free(request->accesses);
}
