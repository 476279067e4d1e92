/*
 * A saved plan is three MessagePack values: its form, the problem as it is sent, and the daemon's
 * reply. So loading is the reading of a reply, with the same checks.
 */
#include "client/lib/base/errors.h"
#include "client/lib/plans/plan.h"
#include "proto/problem_codec.h"

#include <string.h>

/* Stored data has these. A new layout needs new ones. */
static const char BUFFERS[] = "memplan 1 buffers", GRAPH[] = "memplan 1 graph",
                  ATTACHED[] = "memplan 1 attached";

static void put_plan(struct mp_writer *saved, const memplan_plan *plan)
{
    if (plan->lacks_constraints) {
        mp_put_text(saved, ATTACHED);
        mp_put_nil(saved);
    } else if (plan->graph.present) {
        mp_put_text(saved, GRAPH);
        mp_put_encoded(saved, plan->sent_graph.bytes, plan->sent_graph.size);
    } else {
        mp_put_text(saved, BUFFERS);
        mp_put_problem(saved, &plan->problem);
    }
    mp_put_encoded(saved, plan->reply.bytes, plan->reply.size);
}

size_t memplan_plan_save(const memplan_plan *plan, void *bytes, size_t capacity,
                         memplan_error **error)
{
    struct mp_error failure;
    struct mp_writer saved = {0};
    bool whole = mp_given(plan, "plan", &failure) &&
                 (capacity == 0 || mp_given(bytes, "place for the bytes", &failure));
    if (whole) {
        put_plan(&saved, plan);
        whole = !saved.failed || mp_fail_allocation(&failure);
    }
    size_t size = mp_outcome(whole, &failure, error) ? saved.size : 0;
    if (size > 0 && size <= capacity)
        memcpy(bytes, saved.bytes, size);
    mp_writer_clear(&saved);
    return size;
}

/* Leaves the bytes to the caller: only `unpacked` is to be destroyed. */
static bool take_value(const char **next, const char *end, struct mp_message *value)
{
    struct mp_frame frame = {0};
    struct mp_error ignored;
    if (mp_frame_scan(&frame, *next, (size_t)(end - *next), &ignored) != MP_FRAME_WHOLE)
        return false;
    value->bytes = (char *)*next;
    value->size = (size_t)frame.size;
    *next += frame.size;
    return msgpack_unpack_next(&value->unpacked, value->bytes, value->size, NULL) ==
           MSGPACK_UNPACK_SUCCESS;
}

static memplan_plan *load_buffers(const struct mp_message *sent, const struct mp_call *call,
                                  struct mp_error *error)
{
    struct mp_problem problem = {0};
    if (mp_read_problem(&sent->unpacked.data, &problem, error))
        return mp_plan_from_reply(call, &problem, error);
    mp_problem_clear(&problem);
    return NULL;
}

static memplan_plan *load_graph(const struct mp_message *sent, const struct mp_call *call,
                                struct mp_error *error)
{
    memplan_plan *plan = mp_plan_from_full_reply(call, error);
    if (!plan)
        return NULL;
    plan->lacks_constraints = false;
    mp_put_encoded(&plan->sent_graph, sent->bytes, sent->size);
    if (!plan->sent_graph.failed)
        return plan;
    memplan_plan_free(plan);
    mp_fail_allocation(error);
    return NULL;
}

static memplan_plan *load(msgpack_object_str form, const struct mp_message *sent,
                          const struct mp_call *call, struct mp_error *error)
{
    if (mp_text_is(form, BUFFERS))
        return load_buffers(sent, call, error);
    if (mp_text_is(form, GRAPH))
        return load_graph(sent, call, error);
    return mp_text_is(form, ATTACHED) ? mp_plan_from_full_reply(call, error) : NULL;
}

memplan_plan *memplan_plan_load(const void *bytes, size_t size, memplan_error **error)
{
    struct mp_error failure = {0};
    if (!mp_given(bytes, "saved plan", &failure))
        return mp_report(error, &failure);
    const char *next = bytes, *end = next + size;
    struct mp_message head = {0}, sent = {0};
    struct mp_call call = {0};
    msgpack_object_str form;
    bool is_whole = take_value(&next, end, &head) && take_value(&next, end, &sent) &&
                    take_value(&next, end, &call.reply) && next == end &&
                    mp_read_value(&head.unpacked.data, MP_TEXT, &form) &&
                    mp_message_reply_id(&call.reply, &call.id);
    memplan_plan *plan = is_whole ? load(form, &sent, &call, &failure) : NULL;
    msgpack_unpacked_destroy(&head.unpacked);
    msgpack_unpacked_destroy(&sent.unpacked);
    msgpack_unpacked_destroy(&call.reply.unpacked);
    if (plan)
        return plan;
    if (failure.code == MP_NO_MEMORY)
        return mp_report(error, &failure);
    return mp_refuse(error, MP_INVALID, "the saved plan is damaged, or is from a later release");
}
