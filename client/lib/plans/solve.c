#include "client/lib/plans/solve.h"

#include "client/lib/base/errors.h"
#include "client/lib/connection/options.h"
#include "client/lib/plans/plan.h"
#include "client/lib/plans/problem_builder.h"
#include "proto/problem_codec.h"

typedef void put_options_fn(struct mp_call *call, const memplan_options *options);

static memplan_plan *send_buffers(memplan_connection *connection, struct mp_call *call,
                                  const memplan_problem *problem, struct mp_error *error)
{
    struct mp_problem buffers;
    if (!mp_problem_finish(problem, &buffers, error))
        return NULL;
    struct mp_map columns = mp_put_problem(mp_param(call, "buffers"), &buffers);
    mp_put_pool_columns(&columns, &problem->pooling, buffers.count);
    if (mp_perform(connection, call, error))
        return mp_plan_from_reply(call, &buffers, error);
    mp_problem_clear(&buffers);
    return NULL;
}

static memplan_plan *send_graph(memplan_connection *connection, struct mp_call *call,
                                const memplan_problem *problem, struct mp_error *error)
{
    struct mp_writer graph = {0};
    mp_put_graph_draft(&graph, &problem->graph, &problem->content, problem->default_alignment);
    mp_put_encoded(mp_param(call, "graph"), graph.bytes, graph.size);
    call->outgoing.failed |= graph.failed;
    memplan_plan *plan =
        mp_perform(connection, call, error) ? mp_plan_from_full_reply(call, error) : NULL;
    if (plan) {
        plan->sent_graph = graph;
        plan->lacks_constraints = false;
    } else {
        mp_writer_clear(&graph);
    }
    return plan;
}

/* Offsets to verify that are not in the problem. */
struct placement {
    const size_t *pools; /* or NULL */
    const uint64_t *offsets;
    size_t count;
    memplan_indexes sequence;
};

static void put_sequence(struct mp_call *call, memplan_indexes sequence)
{
    if (sequence.count == 0)
        return;
    mp_put_array(mp_param(call, "sequence"), sequence.count);
    for (size_t i = 0; i < sequence.count; i++)
        mp_put_number(&call->outgoing, sequence.items[i]);
}

static void put_placement(struct mp_call *call, const struct placement *placement)
{
    mp_put_numbers(mp_param(call, "offsets"), placement->offsets, placement->count);
    put_sequence(call, placement->sequence);
    if (!placement->pools)
        return;
    mp_put_array(mp_param(call, "placed_in"), placement->count);
    for (size_t i = 0; i < placement->count; i++) {
        size_t pool = placement->pools[i];
        mp_put_number(&call->outgoing, pool == MEMPLAN_NO_INDEX ? MP_NONE : pool);
    }
}

static memplan_plan *fetch_plan(memplan_connection *connection, const char *method,
                                const memplan_problem *problem, put_options_fn *put_options,
                                const memplan_options *options, const struct placement *placement,
                                memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(connection, "connection", &failure) || !mp_problem_is_whole(problem, &failure))
        return mp_report(error, &failure);
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(connection, &call, method);
    put_options(&call, options);
    if (problem->pooling.pools.count > 0)
        mp_put_pools(mp_param(&call, "pools"), &problem->pooling.pools);
    if (placement)
        put_placement(&call, placement);
    memplan_plan *plan = problem->form == MP_GRAPH
                             ? send_graph(connection, &call, problem, &failure)
                             : send_buffers(connection, &call, problem, &failure);
    return plan ? plan : mp_report(error, &failure);
}

memplan_plan *memplan_solve(memplan_connection *connection, const memplan_problem *problem,
                            const memplan_options *options, memplan_error **error)
{
    return fetch_plan(connection, "plan", problem, mp_put_plan_options, options, NULL, error);
}

memplan_plan *memplan_verify(memplan_connection *connection, const memplan_problem *problem,
                             const memplan_options *options, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(connection, "connection", &failure) || !mp_given(problem, "problem", &failure))
        return mp_report(error, &failure);
    if (problem->form == MP_GRAPH)
        return mp_refuse(error, MP_INVALID,
                         "a graph has no offsets to verify; give them to memplan_verify_offsets");
    return fetch_plan(connection, "verify", problem, mp_put_verify_options, options, NULL, error);
}

memplan_plan *memplan_verify_pools(memplan_connection *connection, const memplan_problem *problem,
                                   const size_t *pools, const uint64_t *offsets, size_t count,
                                   memplan_indexes sequence, const memplan_options *options,
                                   memplan_error **error)
{
    struct mp_error failure;
    if ((count > 0 && !mp_given(offsets, "array of offsets", &failure)) ||
        (sequence.count > 0 && !mp_given(sequence.items, "sequence", &failure)))
        return mp_report(error, &failure);
    return fetch_plan(connection, "verify", problem, mp_put_verify_options, options,
                      &(struct placement){pools, offsets, count, sequence}, error);
}

memplan_plan *memplan_verify_offsets(memplan_connection *connection, const memplan_problem *problem,
                                     const uint64_t *offsets, size_t count,
                                     memplan_indexes sequence, const memplan_options *options,
                                     memplan_error **error)
{
    return memplan_verify_pools(connection, problem, NULL, offsets, count, sequence, options,
                                error);
}

static void put_sent_graph(struct mp_call *call, const memplan_plan *plan)
{
    mp_put_encoded(mp_param(call, "graph"), plan->sent_graph.bytes, plan->sent_graph.size);
    if (plan->graph.order == MP_BEST)
        put_sequence(call, memplan_plan_sequence(plan));
}

bool mp_begin_resend(memplan_connection *connection, struct mp_call *call, const memplan_plan *plan,
                     struct mp_error *error)
{
    if (plan->lacks_constraints)
        return mp_fail(error, MP_NOT_FOUND,
                       "this daemon does not know the plan, and an attached region's plan cannot "
                       "be sent; solve its problem on this connection");
    mp_begin(connection, call, "verify");
    if (plan->graph.present)
        put_sent_graph(call, plan);
    else
        mp_put_problem(mp_param(call, "buffers"), &plan->problem);
    mp_put_numbers(mp_param(call, "offsets"), plan->offsets, plan->problem.count);
    return true;
}

bool mp_read_resent_id(const struct mp_call *call, char id[static MP_KEY_SIZE],
                       struct mp_error *error)
{
    msgpack_object_str text;
    const struct mp_field fields[] = {{"plan", MP_TEXT, &text, MP_REQUIRED}, {0}};
    return mp_call_read(call, fields, error) && mp_read_key(text, id, error);
}
