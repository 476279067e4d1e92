#include "daemon/methods/methods.h"

#include "daemon/memory/arena.h"
#include "daemon/methods/lifeline_reply.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct reply welcome(const struct request *request, struct client *client)
{
    client->connection = request->connection;
    request->connection->client = client;

    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    mp_put_number(mp_key(&result, "version"), MP_PROTOCOL_VERSION);
    mp_put_text(mp_key(&result, "token"), client->token);
    mp_put_number(mp_key(&result, "size"), client->arena->size);
    return reply;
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
    struct reply reply = welcome(request, client);
    request_reply(request, &reply);
    return true;
}

static bool start(struct request *request, msgpack_object_str wanted, struct mp_error *error)
{
    const struct connection *connection = request->connection;
    char name[ARENA_NAME_SIZE];
    if (!peer_choose_arena(&connection->peer, connection->daemon, wanted, name, error))
        return false;
    struct arena *opened = arena_open(connection->daemon, name, error);
    if (!opened)
        return false;
    int lifeline;
    struct client *client = client_new(connection, opened, &lifeline, error);
    arena_unref(opened);
    if (!client)
        return false;
    int arena = fcntl(client->arena->fd, F_DUPFD_CLOEXEC, 0);
    if (arena < 0) {
        mp_error_set(error, MP_UNAVAILABLE, MP_NO_INDEX, "the daemon cannot pass the arena: %s",
                     strerror(errno));
        close(lifeline); /* which ends the client */
        return false;
    }
    struct reply reply = welcome(request, client);
    reply.descriptors[reply.descriptor_count++] = arena;
    reply.descriptors[reply.descriptor_count++] = lifeline;
    handover_start(request, client, &reply);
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
    return token.ptr ? resume(request, token, error) : start(request, arena, error);
}
