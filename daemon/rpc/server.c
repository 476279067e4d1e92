#include "daemon/rpc/server.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/rpc/peer.h"
#include "daemon/rpc/spare.h"

#include <unistd.h>
#include <utlist.h>

enum {
    MESSAGES_PER_TURN = 32
};

static void free_connection(uv_handle_t *poll)
{
    free(poll->data);
}

static void refund(struct connection *connection)
{
    if (connection->is_spare)
        spare_give_back(connection);
    else
        account_refund(connection->account, RESOURCE_CONNECTIONS, 1);
}

void connection_close(struct connection *connection)
{
    struct server *server = connection->server;
    requests_drop(connection);
    if (connection->client)
        connection->client->speaker = NULL;
    inbox_clear(&connection->inbox, connection->account);
    outbox_clear(&connection->outbox, connection->account);
    DL_DELETE(server->connections, connection);
    refund(connection);
    uv_close((uv_handle_t *)&connection->poll, free_connection);
    close(connection->fd);
    free(connection->peer.gids);
    if (server->ends_with_connection)
        uv_stop(server->state->loop);
}

static void cut_off(struct speaker *speaker, const struct mp_error *error, bool has_ended)
{
    struct connection *connection = CONTAINER_OF(speaker, struct connection, speaker);
    if (has_ended) {
        connection->client = NULL;
        connection->lost_client = true;
    }
    requests_abort_for_client(connection, error);
}

void connection_speak_for(struct connection *connection, struct client *client)
{
    if (client->speaker)
        connection_close(CONTAINER_OF(client->speaker, struct connection, speaker));
    connection->speaker.cut_off = cut_off;
    connection->client = client;
    client->speaker = &connection->speaker;
}

void server_retain_message(struct server *server, struct message *retained, struct message *message)
{
    *retained = *message;
    *message = (struct message){0};
    DL_APPEND(server->retained, retained);
}

void server_drop_message(struct server *server, struct message *retained, struct account *account)
{
    DL_DELETE(server->retained, retained);
    message_clear(retained, account);
}

/* Returns false if the message is not a request. */
static bool dispatch(struct connection *connection, struct message *message)
{
    struct envelope envelope;
    bool is_request = envelope_read(&envelope, message->bytes, message->size);
    if (is_request)
        connection->server->serve(connection, &envelope, message);
    message_clear(message, connection->account);
    return is_request;
}

/* The stream cannot be followed any further. */
static void refuse_input(struct connection *connection, const struct mp_error *error)
{
    const struct inbox *inbox = &connection->inbox;
    struct envelope envelope;
    if (inbox->bytes &&
        envelope_read(&envelope, inbox->bytes + inbox->start, inbox->end - inbox->start))
        request_refuse(connection, envelope.id, error);
    log_line(LOG_WARNING, "closing a connection from pid %d: %s", connection->peer.pid,
             error->message);
    connection->broken = true;
}

/* Such users all look alike, and would share an arena. A private daemon has only its parent. */
static bool is_identified(const struct connection *connection, struct mp_error *error)
{
    const struct server *server = connection->server;
    return connection->peer.uid != server->unmapped.uid || server->ends_with_connection ||
           mp_fail(error, MP_DENIED,
                   "uid %u stands for every user that the daemon's user namespace does not map; "
                   "connect as another, mapped user, or run the daemon outside the namespace",
                   connection->peer.uid);
}

static bool charge(struct connection *connection, struct mp_error *error)
{
    return is_identified(connection, error) &&
           account_charge(connection->account, RESOURCE_CONNECTIONS, 1, error);
}

/* It becomes an ordinary connection as soon as there is room. */
static void review_spare(struct connection *connection)
{
    struct mp_error error;
    if (charge(connection, &error))
        spare_give_back(connection);
    else if (!is_identified(connection, &error))
        refuse_input(connection, &error);
    else if (connection->inbox.end - connection->inbox.start >= SMALL_MESSAGE_BYTES)
        connection->broken = true;
}

static void receive(struct connection *connection)
{
    struct mp_error error;
    enum receipt receipt =
        inbox_receive(&connection->inbox, connection->fd, connection->account, &error);
    if (receipt == RECEIVED_TOO_MUCH)
        refuse_input(connection, &error);
    else if (receipt == RECEIVED && connection->is_spare)
        review_spare(connection);
    connection->backlog = receipt == RECEIVED;
    connection->input_ended = receipt == RECEIVED_END;
}

static void serve_backlog(struct connection *connection)
{
    for (int turn = 0;
         turn < MESSAGES_PER_TURN && connection->backlog && connection_accepts_requests(connection);
         turn++) {
        struct message message;
        struct mp_error error;
        enum mp_frame_state state = inbox_take(&connection->inbox, &message, &error);
        connection->backlog = state == MP_FRAME_WHOLE && connection->inbox.bytes;
        if (state == MP_FRAME_REFUSED) {
            refuse_input(connection, &error);
        } else if (state == MP_FRAME_WHOLE && !dispatch(connection, &message)) {
            log_line(LOG_WARNING,
                     "closing a connection from pid %d: it sent something other than a request",
                     connection->peer.pid);
            connection->broken = true;
        }
    }
}

static void on_event(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = poll->data;
    if (status < 0 || (events & CONNECTION_HANG_UP) ||
        !outbox_flush(&connection->outbox, connection->fd, connection->account))
        connection->broken = true;
    else if (events & UV_READABLE)
        receive(connection);
    serve_backlog(connection);
    if (connection_is_finished(connection))
        connection_close(connection);
    else
        connection_watch(connection);
}

static bool admit(struct connection *connection)
{
    struct mp_error error;
    if (!peer_identify(&connection->peer, connection->fd, &connection->server->unmapped))
        return false;
    connection->account = account_of(connection->server->state, connection->peer.uid);
    if (!charge(connection, &error)) {
        log_line(LOG_WARNING, "pid %d gets no ordinary connection: %s", connection->peer.pid,
                 error.message);
        struct connection *displaced;
        if (!spare_take(connection, connection->server->connections, &displaced))
            return false;
        if (displaced)
            connection_close(displaced);
    }
    if (uv_poll_init(connection->server->state->loop, &connection->poll, connection->fd) == 0)
        return true;
    refund(connection);
    return false;
}

bool server_accept(struct server *server, int fd)
{
    struct connection *connection = must_allocate(sizeof *connection);
    *connection = (struct connection){server, server->ledger, .fd = fd, .on_event = on_event};
    if (!admit(connection)) {
        free(connection->peer.gids);
        free(connection);
        close(fd);
        return false;
    }
    connection->poll.data = connection;
    DL_APPEND(server->connections, connection);
    connection_watch(connection);
    return true;
}
