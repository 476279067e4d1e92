/* Requests for a caller's own event loop. */
#include "client/lib/base/errors.h"
#include "client/lib/regions/request.h"

#include <stdlib.h>
#include <string.h>

struct memplan_request {
    struct mp_request state;
    struct mp_poller poller;
    memplan_options options;
    char name[];
};

static bool make_descriptor(memplan_request *request)
{
    request->state.poller = &request->poller;
    int cause = mp_poller_open(&request->poller);
    return cause == 0 ||
           mp_fail(&request->state.failure, MP_UNAVAILABLE,
                   "cannot make the request's descriptor: %s; check `ulimit -n`", strerror(cause));
}

/* Requests that nobody collects must leave the channel room for other calls, such as a release. */
static bool count_in(struct mp_request *state)
{
    return state->region->connection->requests++ < MEMPLAN_MAX_REQUESTS ||
           mp_fail(&state->failure, MP_TOO_LARGE,
                   "the connection has %d requests, which is the limit; finish or cancel one",
                   MEMPLAN_MAX_REQUESTS);
}

static memplan_region *end(memplan_request *request, memplan_error **error)
{
    mp_poller_close(&request->poller);
    if (request->state.region)
        request->state.region->connection->requests--;
    memplan_region *region = mp_request_close(&request->state, error);
    free(request);
    return region;
}

static memplan_request *begin(memplan_connection *connection, struct mp_wish wish,
                              memplan_error **error)
{
    size_t name_size = wish.name ? strlen(wish.name) + 1 : 0;
    memplan_request *request = calloc(1, sizeof *request + name_size);
    if (!request)
        return mp_refuse_allocation(error);
    if (wish.name)
        wish.name = memcpy(request->name, wish.name, name_size);
    if (wish.options)
        wish.options = memcpy(&request->options, wish.options, sizeof request->options);
    struct mp_request *state = &request->state;
    if (mp_request_open(state, connection, &wish) && count_in(state) && make_descriptor(request) &&
        mp_request_start(state))
        return request;
    end(request, error);
    return NULL;
}

memplan_request *memplan_request_reserve(memplan_connection *connection, const memplan_plan *plan,
                                         const char *name, const memplan_options *options,
                                         memplan_error **error)
{
    return begin(connection, (struct mp_wish){MP_BY_RESERVING, plan, name, options}, error);
}

memplan_request *memplan_request_attach(memplan_connection *connection, const char *name,
                                        const memplan_options *options, memplan_error **error)
{
    return begin(connection, (struct mp_wish){MP_BY_ATTACHING, NULL, name, options}, error);
}

memplan_request *memplan_request_get_or_create(memplan_connection *connection,
                                               const memplan_plan *plan, const char *name,
                                               const memplan_options *options,
                                               memplan_error **error)
{
    return begin(connection, (struct mp_wish){MP_BY_EITHER, plan, name, options}, error);
}

int memplan_request_descriptor(const memplan_request *request)
{
    return request ? mp_fd(&request->poller.epoll) : -1;
}

bool memplan_request_ready(memplan_request *request)
{
    if (!request)
        return true;
    struct mp_request *state = &request->state;
    while (state->step != MP_STEP_NONE) {
        mp_poller_take_ticks(&request->poller);
        if (!mp_channel_poll(&state->region->connection->channel, &state->call))
            return false;
        /* Silence the bell before a next call can ring it, and leave it ringing for the outcome. */
        mp_poller_silence(&request->poller);
        mp_request_advance(state);
        if (state->step == MP_STEP_NONE)
            mp_poller_ring(&request->poller);
    }
    return true;
}

static bool check_ready(memplan_request *request, struct mp_error *error)
{
    return memplan_request_ready(request) ||
           mp_fail(error, MP_BUSY, "the request has no outcome yet; poll its descriptor");
}

memplan_region *memplan_request_finish(memplan_request *request, memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(request, "request", &failure) || !check_ready(request, &failure))
        return mp_report(error, &failure);
    struct mp_request *state = &request->state;
    if (!mp_channel_check_process(&state->region->connection->channel, &state->failure))
        state->granted = false;
    return end(request, error);
}

void memplan_request_cancel(memplan_request *request)
{
    if (!request)
        return;
    mp_request_abandon(&request->state);
    end(request, NULL);
}
