#include "client/lib/solve.h"

#include "client/lib/errors.h"
#include "client/lib/options.h"
#include "client/lib/plan.h"
#include "client/lib/problem_builder.h"
#include "proto/problem_codec.h"

typedef void put_options_fn(struct mp_call *call, const memplan_options *options);

static memplan_plan *request_plan(memplan_connection *connection, const char *method,
                                  const memplan_problem *problem, put_options_fn *put_options,
                                  const memplan_options *options, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(connection, "connection", &failure) || !mp_problem_is_whole(problem, &failure))
        return mp_report(error, &failure);
    MP_AUTO_CALL struct mp_call call = {0};
    mp_begin(connection, &call, method);
    put_options(&call, options);
    mp_put_problem(mp_param(&call, "buffers"), &problem->content);
    if (!mp_perform(connection, &call, &failure))
        return mp_report(error, &failure);
    memplan_plan *plan = mp_plan_from_reply(&call, &problem->content, &failure);
    return plan ? plan : mp_report(error, &failure);
}

memplan_plan *memplan_solve(memplan_connection *connection, const memplan_problem *problem,
                            const memplan_options *options, memplan_error **error)
{
    return request_plan(connection, "plan", problem, mp_put_plan_options, options, error);
}

memplan_plan *memplan_verify(memplan_connection *connection, const memplan_problem *problem,
                             const memplan_options *options, memplan_error **error)
{
    return request_plan(connection, "verify", problem, mp_put_verify_options, options, error);
}

bool mp_resend_plan(memplan_connection *connection, const memplan_plan *plan,
                    char id[static MP_KEY_SIZE], struct mp_error *error)
{
    if (plan->lacks_constraints)
        return mp_fail(error, MP_NOT_FOUND,
                       "this daemon does not know the plan, and an attached region's plan cannot "
                       "be sent; solve its problem on this connection");
    MP_AUTO_CALL struct mp_call call = {0};
    msgpack_object_str text;
    const struct mp_field fields[] = {{"plan", MP_TEXT, &text, MP_REQUIRED}, {0}};
    mp_begin(connection, &call, "verify");
    mp_put_problem(mp_param(&call, "buffers"), &plan->problem);
    mp_put_numbers(mp_param(&call, "offsets"), plan->offsets, plan->problem.count);
    return mp_perform(connection, &call, error) && mp_call_read(&call, fields, error) &&
           mp_read_key(text, id, error);
}
