#include "daemon/methods.h"

#include "daemon/arena.h"
#include "daemon/client.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void welcome(struct request *request, struct client *client, const int *descriptors,
                    size_t count)
{
    client->connection = request->connection;
    request->connection->client = client;

    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    mp_put_number(mp_key(&result, "version"), MP_PROTOCOL_VERSION);
    mp_put_text(mp_key(&result, "token"), client->token);
    mp_put_number(mp_key(&result, "size"), client->arena->size);
    for (size_t i = 0; i < count; i++)
        reply.descriptors[reply.descriptor_count++] = descriptors[i];
    request_reply(request, &reply);
}

static bool resume(struct request *request, msgpack_object_str token, struct mp_error *error)
{
    struct client *client = client_find(request->connection->account, token.ptr, token.size);
    if (!client)
        return mp_fail(
            error, MP_STATE_LOST,
            "the daemon does not know this client: it lost its state, or the lifeline hung up");
    if (client->connection)
        connection_close(client->connection);
    welcome(request, client, NULL, 0);
    return true;
}

static bool start(struct request *request, struct mp_error *error)
{
    int lifeline;
    struct client *client =
        client_new(request->connection->account, request->connection->pid, &lifeline, error);
    if (!client)
        return false;
    int arena = fcntl(client->arena->fd, F_DUPFD_CLOEXEC, 0);
    if (arena < 0) {
        mp_error_set(error, MP_UNAVAILABLE, MP_NO_INDEX, "the daemon cannot pass the arena: %s",
                     strerror(errno));
        close(lifeline); /* which ends the client */
        return false;
    }
    welcome(request, client, (int[]){arena, lifeline}, 2);
    return true;
}

bool method_open(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str arena = {0}, token = {0};
    const struct mp_field fields[] = {{"arena", MP_TEXT, &arena}, {"token", MP_TEXT, &token}, {0}};
    if (!mp_read_params(params, "open", fields, error))
        return false;
    if (request->connection->client)
        return mp_fail(error, MP_INVALID, "this connection is open already");
    if (arena.ptr)
        return mp_fail(error, MP_NOT_FOUND, "there is no arena named %s",
                       mp_quote_bytes(arena.ptr, arena.size).text);
    return token.ptr ? resume(request, token, error) : start(request, error);
}
