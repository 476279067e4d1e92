/* Builds plans from the daemon's replies. */
#include "client/lib/plans/plan.h"

#include "client/lib/plans/plan_pools.h"
#include "proto/array.h"

#include <string.h>

static bool read_offsets(memplan_plan *plan, const msgpack_object_array *offsets,
                         struct mp_error *error)
{
    if (offsets->size != plan->problem.count)
        return mp_fail_reply(error, "there is not one offset for each buffer");
    plan->offsets = mp_new_array(offsets->size, sizeof *plan->offsets);
    if (!plan->offsets)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < offsets->size; i++) {
        if (plan->graph.present && offsets->ptr[i].type == MSGPACK_OBJECT_NIL) {
            plan->offsets[i] = MP_NONE;
            continue;
        }
        if (!mp_read_value(&offsets->ptr[i], MP_NUMBER, &plan->offsets[i]))
            return mp_fail_reply(error, "an offset is not a number");
        uint64_t size = plan->problem.buffers[i].size;
        if (size > 0 && plan->offsets[i] + size > plan->peak)
            return mp_fail_reply(error, "a buffer lies beyond the plan's peak");
    }
    return true;
}

static bool read_placement(memplan_plan *plan, const struct mp_call *call, struct mp_error *error)
{
    msgpack_object_str id, strategy;
    const msgpack_object_array *offsets;
    const struct mp_field fields[] = {
        {"plan", MP_TEXT, &id, MP_REQUIRED},
        {"peak", MP_NUMBER, &plan->peak, MP_REQUIRED},
        {"bound", MP_NUMBER, &plan->bound, MP_REQUIRED},
        {"optimal", MP_FLAG, &plan->optimal, MP_REQUIRED},
        {"strategy", MP_TEXT, &strategy, MP_REQUIRED},
        {"offsets", MP_ARRAY, &offsets, MP_REQUIRED},
        {0},
    };
    if (!mp_call_read(call, fields, error) || !mp_read_key(id, plan->id, error) ||
        !read_offsets(plan, offsets, error))
        return false;
    plan->strategy = strndup(strategy.ptr, strategy.size);
    return plan->strategy || mp_fail_allocation(error);
}

static bool read_buffers(struct mp_problem *problem, const struct mp_call *call,
                         struct mp_error *error)
{
    const msgpack_object_array *ids, *sizes, *lowers, *uppers;
    const struct mp_field fields[] = {
        {"ids", MP_ARRAY, &ids, MP_REQUIRED},
        {"sizes", MP_ARRAY, &sizes, MP_REQUIRED},
        {"lowers", MP_ARRAY, &lowers, MP_REQUIRED},
        {"uppers", MP_ARRAY, &uppers, MP_REQUIRED},
        {0},
    };
    if (!mp_call_read(call, fields, error))
        return false;
    if (sizes->size != ids->size || lowers->size != ids->size || uppers->size != ids->size)
        return mp_fail_reply(error, "its arrays differ in length");
    for (size_t i = 0; i < ids->size; i++) {
        msgpack_object_str id;
        struct mp_buffer buffer = {.alignment = 1, .pin = MP_NONE};
        if (!mp_read_value(&ids->ptr[i], MP_TEXT, &id) ||
            !mp_read_value(&sizes->ptr[i], MP_NUMBER, &buffer.size) ||
            !mp_read_value(&lowers->ptr[i], MP_NUMBER, &buffer.lower) ||
            !mp_read_value(&uppers->ptr[i], MP_NUMBER, &buffer.upper))
            return mp_fail_reply(error, "a buffer has a value of the wrong type");
        if (!mp_problem_add(problem, id.ptr, id.size, buffer, error))
            return false;
    }
    return true;
}

/* Only a graph's reply has an order. */
static bool read_graph(memplan_plan *plan, const struct mp_call *call, struct mp_error *error)
{
    msgpack_object_str order = {0};
    const struct mp_field fields[] = {{"order", MP_TEXT, &order}, {0}};
    return mp_call_read(call, fields, error) &&
           (!order.ptr ||
            mp_plan_graph_read(&plan->graph, mp_call_result(call), plan->problem.count) ||
            mp_fail_reply(error, "the graph's analysis is malformed, or too large for memory"));
}

static bool keep_reply(memplan_plan *plan, const struct mp_call *call, struct mp_error *error)
{
    mp_put_encoded(&plan->reply, call->reply.bytes, call->reply.size);
    return !plan->reply.failed || mp_fail_allocation(error);
}

memplan_plan *mp_plan_from_reply(const struct mp_call *call, struct mp_problem *problem,
                                 struct mp_error *error)
{
    memplan_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        mp_problem_clear(problem);
        mp_fail_allocation(error);
        return NULL;
    }
    atomic_init(&plan->references, 1);
    plan->problem = *problem;
    if (read_graph(plan, call, error) && read_placement(plan, call, error) &&
        mp_plan_read_pools(plan, call, error) && keep_reply(plan, call, error))
        return plan;
    memplan_plan_free(plan);
    return NULL;
}

memplan_plan *mp_plan_from_full_reply(const struct mp_call *call, struct mp_error *error)
{
    struct mp_problem problem = {0};
    if (!read_buffers(&problem, call, error)) {
        mp_problem_clear(&problem);
        return NULL;
    }
    memplan_plan *plan = mp_plan_from_reply(call, &problem, error);
    if (plan)
        plan->lacks_constraints = true;
    return plan;
}
