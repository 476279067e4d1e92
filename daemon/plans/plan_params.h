/* Reads the params of `plan` and `verify`. */
#pragma once

#include "daemon/planner/planner.h"
#include "daemon/plans/encoded_plan.h"
#include "daemon/plans/pool_reader.h"

/* A request's params, decoded, and what is made of them. */
struct decoded {
    bool is_graph;
    struct mp_problem problem;
    struct graph graph;
    uint32_t *sequence;
    struct pool_request pooled;
    struct planner_options options;
    char strategy[64];
    bool offsets_are_pins;
    struct plan plan;
    struct encoded_plan encoded;
};

/* Both fill one that has only its options' defaults. The caller clears it, after a failure too. */
bool read_plan_params(struct decoded *decoded, const msgpack_object *params,
                      struct mp_error *error);
bool read_verify_params(struct decoded *decoded, const msgpack_object *params,
                        struct mp_error *error);
/* Leaves `encoded` alone. */
void decoded_clear(struct decoded *decoded);

static inline size_t buffer_count(const struct decoded *decoded)
{
    return decoded->is_graph ? decoded->graph.buffer_count : decoded->problem.count;
}

static inline size_t pool_count(const struct decoded *decoded)
{
    return decoded->pooled.pools.count;
}
