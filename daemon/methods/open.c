#include "daemon/methods/methods.h"

#include "daemon/methods/lifeline_reply.h"
#include "daemon/state/lifeline.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct reply welcome(const struct request *request, struct client *client)
{
    connection_speak_for(request->connection, client);

    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    mp_put_number(mp_key(&result, "version"), MP_PROTOCOL_VERSION);
    mp_put_text(mp_key(&result, "token"), client->token);
    mp_put_number(mp_key(&result, "size"), client->catalog->arena->size);
    return reply;
}

static bool resume(struct request *request, msgpack_object_str token, struct mp_error *error)
{
    struct client *client = client_find(request->connection->account, token.ptr, token.size);
    if (!client)
        return mp_fail(
            error, MP_STATE_LOST,
            "the daemon does not know this client: it lost its state, or the lifeline hung up");
    struct reply reply = welcome(request, client);
    request_reply(request, &reply);
    return true;
}

static bool start(struct request *request, msgpack_object_str wanted, struct mp_error *error)
{
    const struct connection *connection = request->connection;
    struct state *state = connection->account->state;
    char name[ARENA_NAME_SIZE];
    if (!peer_choose_arena(&connection->peer, state->memory, wanted.ptr, wanted.size, name, error))
        return false;
    struct catalog *opened = catalog_open(state, name, error);
    if (!opened)
        return false;
    int lifeline;
    struct client *client =
        client_new(connection->account, opened, connection->peer.pid, NULL, &lifeline, error);
    catalog_unref(opened);
    if (!client)
        return false;
    int arena = fcntl(client->catalog->arena->fd, F_DUPFD_CLOEXEC, 0);
    if (arena < 0) {
        mp_error_set(error, MP_UNAVAILABLE, MP_NO_INDEX, "the daemon cannot pass the arena: %s",
                     strerror(errno));
        close(lifeline); /* which ends the client */
        return false;
    }
    struct reply reply = welcome(request, client);
    reply.descriptors[reply.descriptor_count++] = arena;
    reply.descriptors[reply.descriptor_count++] = lifeline;
    reply_with_lifeline(request, client, &reply);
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
