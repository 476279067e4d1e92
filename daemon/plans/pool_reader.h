/* Reads what a request says about pools. */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/shared/pooling.h"
#include "proto/problem.h"

/* All zero is no pools. */
struct pool_request {
    struct mp_pools pools;
    uint8_t *required;
    uint64_t *accesses;
};

/* The protocol's `pools`, which may be NULL. */
bool pool_request_read(struct pool_request *request, const msgpack_object_array *pools,
                       struct mp_error *error);
/* Each reads `pool` and `accesses` from the map that the problem or the graph was read from. */
bool pool_request_read_columns(struct pool_request *request, const msgpack_object *buffers,
                               const struct mp_problem *problem, struct mp_error *error);
bool pool_request_read_tensors(struct pool_request *request, const msgpack_object *map,
                               const struct graph *graph, struct mp_error *error);
/* Fills `pools` from `placed_in`, or if that is NULL with those that the buffers require. */
bool pool_request_read_places(const struct pool_request *request,
                              const msgpack_object_array *placed_in, size_t count, uint8_t *pools,
                              struct mp_error *error);
void pool_request_clear(struct pool_request *request);

static inline struct pooling pooling_of(const struct pool_request *request)
{
    return (struct pooling){&request->pools, request->required, request->accesses};
}
