#include "daemon/rpc/request.h"

#include "daemon/base/allocate.h"

#include <utlist.h>

struct request *request_new(struct connection *connection, uint64_t id, bool can_last,
                            struct mp_error *error)
{
    /* Each connection may always have one, so that a uid's busy connections do not stop its others.
     */
    if (!can_last || !connection->requests)
        account_take(connection->account, RESOURCE_REQUESTS, 1);
    else if (!account_charge(connection->account, RESOURCE_REQUESTS, 1, error))
        return NULL;
    struct request *request = must_allocate(sizeof *request);
    *request = (struct request){.connection = connection, .id = id, .seq = MP_NONE};
    DL_APPEND(connection->requests, request);
    connection->request_count++;
    return request;
}

static void free_request(struct request *request)
{
    struct connection *connection = request->connection;
    DL_DELETE(connection->requests, request);
    connection->request_count--;
    account_refund(connection->account, RESOURCE_REQUESTS, 1);
    free(request);
}

struct mp_map request_result(const struct request *request, struct reply *reply)
{
    *reply = (struct reply){0};
    return mp_put_result(&reply->head, request->id);
}

void request_reply(struct request *request, struct reply *reply)
{
    struct connection *connection = request->connection;
    free_request(request);
    connection_send(connection, reply);
}

void request_reply_empty(struct request *request)
{
    struct reply reply;
    request_result(request, &reply);
    request_reply(request, &reply);
}

void request_refuse(struct connection *connection, uint64_t id, const struct mp_error *error)
{
    struct reply reply = {0};
    mp_put_error_reply(&reply.head, id, error);
    connection_send(connection, &reply);
}

void request_fail(struct request *request, const struct mp_error *error)
{
    struct connection *connection = request->connection;
    uint64_t id = request->id;
    free_request(request);
    request_refuse(connection, id, error);
}

void requests_abort_for_client(struct connection *connection, const struct mp_error *error)
{
    struct request *request, *following;
    DL_FOREACH_SAFE (connection->requests, request, following) {
        if (request->needs_client) {
            request->abandon(request->work);
            request_fail(request, error);
        }
    }
}

void requests_drop(struct connection *connection)
{
    struct request *request, *following;
    DL_FOREACH_SAFE (connection->requests, request, following) {
        request->abandon(request->work);
        free_request(request);
    }
}
