#include "client/lib/regions/request.h"

#include "client/lib/base/errors.h"
#include "client/lib/plans/solve.h"
#include "client/lib/regions/publish.h"
#include "proto/pools.h"

/* Other clients can push a plan out of the daemon's cache between resending and reserving it. */
enum {
    MAX_RESENDS = 8
};

static struct mp_channel *channel_of(const struct mp_request *request)
{
    return &request->region->connection->channel;
}

static bool may_be_published(const struct mp_wish *wish)
{
    return wish->way != MP_BY_RESERVING;
}

static bool wants_draft(const struct mp_wish *wish)
{
    return wish->way == MP_BY_EITHER ||
           (wish->way == MP_BY_RESERVING && wish->options && wish->options->draft);
}

bool mp_request_open(struct mp_request *request, memplan_connection *connection,
                     const struct mp_wish *wish)
{
    *request = (struct mp_request){.wish = *wish};
    struct mp_error *error = &request->failure;
    if ((wish->way != MP_BY_ATTACHING && !mp_given(wish->plan, "plan", error)) ||
        (wish->way != MP_BY_RESERVING && !mp_given(wish->name, "name", error)))
        return false;
    if (memplan_plan_pool_count(wish->plan) > 0)
        return mp_fail(error, MP_INVALID, MP_POOLS_ARE_NOT_RESERVED);
    request->earlier_cancellations =
        connection ? atomic_load(&connection->channel.cancellations) : 0;
    request->region = mp_region_new(connection, error);
    if (!request->region)
        return false;
    if (wish->plan)
        request->region->plan = memplan_plan_copy(wish->plan);
    if (may_be_published(wish))
        channel_of(request)->tethers_expected++;
    return true;
}

/* Cuts add up over the steps, or a reserve that kills the daemon would be asked for ever. */
static struct mp_call *fresh_call(struct mp_request *request)
{
    mp_call_clear(&request->call);
    request->call = (struct mp_call){.cuts = request->call.cuts};
    return &request->call;
}

static bool send_step(struct mp_request *request, enum mp_step step)
{
    struct mp_call *call = &request->call;
    /* A memplan_cancel during an earlier step still counts. */
    call->earlier_cancellations = request->earlier_cancellations;
    call->poller = request->poller;
    if (!mp_channel_send(channel_of(request), call, &request->failure))
        return false;
    request->step = step;
    return true;
}

static bool ask_to_reserve(struct mp_request *request, const char *plan_id)
{
    const struct mp_wish *wish = &request->wish;
    memplan_connection *connection = request->region->connection;
    struct mp_call *call = fresh_call(request);
    mp_begin_sequenced(connection, call, "reserve");
    mp_put_text(mp_param(call, "plan"), plan_id);
    if (wish->name)
        mp_put_text(mp_param(call, "name"), wish->name);
    if (wants_draft(wish))
        mp_put_flag(mp_param(call, "draft"), true);
    if (wish->way == MP_BY_EITHER)
        mp_put_flag(mp_param(call, "or_attach"), true);
    mp_put_reserve_options(call, wish->options);
    if (wish->options && wish->options->patient && connection->knows_patient)
        mp_put_flag(mp_param(call, "patient"), true);
    request->may_overtake_release = connection->late.count > 0;
    if (request->wait_ends_at) {
        call->wait_ends_at = request->wait_ends_at;
        mp_call_shorten_wait(call);
    }
    request->wait_ends_at = call->wait_ends_at;
    return send_step(request, MP_STEP_ASK);
}

bool mp_request_start(struct mp_request *request)
{
    if (request->wish.way != MP_BY_ATTACHING)
        return ask_to_reserve(request, request->region->plan->id);
    struct mp_call *call = fresh_call(request);
    mp_begin_sequenced(request->region->connection, call, "attach");
    mp_put_text(mp_param(call, "name"), request->wish.name);
    mp_put_attach_options(call, request->wish.options);
    return send_step(request, MP_STEP_ASK);
}

static void resend_if_forgotten(struct mp_request *request)
{
    const memplan_region *region = request->region;
    /* Every restart forgets the plans that no region has. */
    if (request->call.delayed)
        request->resends = 0;
    if (request->failure.code == MP_NOT_FOUND && region->plan && request->resends++ < MAX_RESENDS &&
        mp_begin_resend(region->connection, fresh_call(request), region->plan, &request->failure))
        send_step(request, MP_STEP_RESEND);
}

/* The bytes, the slot or the name may be those of a region that the caller has released. */
static bool was_too_early(const struct mp_request *request)
{
    return request->may_overtake_release &&
           (request->failure.code == MP_NO_MEMORY || request->failure.code == MP_EXISTS);
}

static bool accept_grant(struct mp_request *request, struct mp_error *error)
{
    memplan_region *region = request->region;
    if (!mp_region_read_grant(region, &request->call, error))
        return false;
    if (region->published && !may_be_published(&request->wish))
        return mp_fail_reply(error, "a new region is published already");
    if (!region->plan)
        region->plan = mp_plan_from_full_reply(&request->call, error);
    return region->plan && mp_region_map(region, wants_draft(&request->wish), error);
}

static void after_grant(struct mp_request *request)
{
    if (!accept_grant(request, &request->failure))
        return;
    if (request->region->published) {
        mp_begin_tether(request->region, fresh_call(request));
        send_step(request, MP_STEP_TETHER);
    } else {
        request->granted = true;
    }
}

static bool collect(struct mp_request *request)
{
    request->step = MP_STEP_NONE;
    return mp_channel_collect(channel_of(request), &request->call, &request->failure);
}

void mp_request_advance(struct mp_request *request)
{
    enum mp_step step = request->step;
    char plan_id[MP_KEY_SIZE];
    if (!collect(request)) {
        if (step == MP_STEP_ASK && was_too_early(request))
            mp_request_start(request);
        else if (step == MP_STEP_ASK)
            resend_if_forgotten(request);
    } else if (step == MP_STEP_ASK) {
        after_grant(request);
    } else if (step == MP_STEP_TETHER) {
        request->granted = mp_adopt_tether(request->region, &request->call, &request->failure);
    } else if (mp_read_resent_id(&request->call, plan_id, &request->failure)) {
        ask_to_reserve(request, plan_id);
    }
}

void mp_request_abandon(struct mp_request *request)
{
    enum mp_step step = request->step;
    request->granted = false;
    if (step == MP_STEP_NONE)
        return;
    mp_channel_cancel(channel_of(request), &request->call);
    if (collect(request) && step == MP_STEP_ASK)
        mp_region_read_grant(request->region, &request->call, &request->failure);
}

memplan_region *mp_request_close(struct mp_request *request, memplan_error **error)
{
    mp_call_clear(&request->call);
    if (request->region && may_be_published(&request->wish))
        channel_of(request)->tethers_expected--;
    if (request->granted)
        return request->region;
    mp_region_unref(request->region, NULL);
    return mp_report(error, &request->failure);
}

static memplan_region *obtain(memplan_connection *connection, const struct mp_wish *wish,
                              memplan_error **error)
{
    struct mp_request request;
    if (mp_request_open(&request, connection, wish) && mp_request_start(&request))
        while (request.step != MP_STEP_NONE)
            mp_request_advance(&request);
    return mp_request_close(&request, error);
}

memplan_region *memplan_reserve(memplan_connection *connection, const memplan_plan *plan,
                                const char *name, const memplan_options *options,
                                memplan_error **error)
{
    return obtain(connection, &(struct mp_wish){MP_BY_RESERVING, plan, name, options}, error);
}

memplan_region *memplan_attach(memplan_connection *connection, const char *name,
                               const memplan_options *options, memplan_error **error)
{
    return obtain(connection, &(struct mp_wish){MP_BY_ATTACHING, NULL, name, options}, error);
}

memplan_region *memplan_get_or_create(memplan_connection *connection, const memplan_plan *plan,
                                      const char *name, const memplan_options *options,
                                      memplan_error **error)
{
    return obtain(connection, &(struct mp_wish){MP_BY_EITHER, plan, name, options}, error);
}
