#include "daemon/rpc/connection.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/methods/dispatch.h"
#include "daemon/rpc/request.h"
#include "daemon/state/client.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    PAUSE_AT_UNSENT_BYTES = 16 << 10,
    MESSAGES_PER_TURN = 32,
    /* libuv reports a hang-up as any event that is asked for. UV_DISCONNECT is a half-close too. */
    HANG_UP = UV_PRIORITIZED,
};

static void on_event(uv_poll_t *poll, int status, int events);

static bool accepts_requests(const struct connection *connection)
{
    return !connection->broken && !connection->is_handing_over &&
           connection->request_count < MP_MAX_IN_FLIGHT &&
           connection->outbox.bytes < PAUSE_AT_UNSENT_BYTES;
}

static bool is_finished(const struct connection *connection)
{
    return connection->broken || (connection->input_ended && !connection->backlog &&
                                  !connection->requests && !connection->outbox.queue);
}

static void update_interest(struct connection *connection)
{
    int interest = HANG_UP;
    if (accepts_requests(connection) && !connection->backlog && !connection->input_ended)
        interest |= UV_READABLE;
    /* Being writable also serves to get another turn. */
    if (connection->outbox.queue || (connection->backlog && accepts_requests(connection)) ||
        is_finished(connection))
        interest |= UV_WRITABLE;
    if (interest != connection->interest)
        uv_poll_start(&connection->poll, interest, on_event);
    connection->interest = interest;
}

void connection_send(struct connection *connection, struct reply *reply)
{
    ledger_commit(&connection->daemon->ledger);
    if (!outbox_send(&connection->outbox, connection->fd, connection->account, reply)) {
        connection->broken = true;
        shutdown(connection->fd, SHUT_RDWR);
    }
    update_interest(connection);
}

/* The stream cannot be followed any further. */
static void refuse_input(struct connection *connection, const struct mp_error *error)
{
    const struct inbox *inbox = &connection->inbox;
    if (inbox->bytes)
        dispatch_refusal(connection, inbox->bytes + inbox->start, inbox->end - inbox->start, error);
    log_line(LOG_WARNING, "closing a connection from pid %d: %s", connection->peer.pid,
             error->message);
    connection->broken = true;
}

static void receive(struct connection *connection)
{
    struct mp_error error;
    enum receipt receipt =
        inbox_receive(&connection->inbox, connection->fd, connection->account, &error);
    if (receipt == RECEIVED_TOO_MUCH)
        refuse_input(connection, &error);
    connection->backlog = receipt == RECEIVED;
    connection->input_ended = receipt == RECEIVED_END;
}

static void serve_backlog(struct connection *connection)
{
    for (int turn = 0;
         turn < MESSAGES_PER_TURN && connection->backlog && accepts_requests(connection); turn++) {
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
    if (status < 0 || (events & HANG_UP) ||
        !outbox_flush(&connection->outbox, connection->fd, connection->account))
        connection->broken = true;
    else if (events & UV_READABLE)
        receive(connection);
    serve_backlog(connection);
    if (is_finished(connection))
        connection_close(connection);
    else
        update_interest(connection);
}

static bool admit(struct connection *connection)
{
    struct mp_error error;
    if (!peer_identify(&connection->peer, connection->fd))
        return false;
    connection->account = account_of(connection->daemon, connection->peer.uid);
    if (!account_charge(connection->account, RESOURCE_CONNECTIONS, 1, &error)) {
        log_line(LOG_WARNING, "refusing a connection from pid %d: %s", connection->peer.pid,
                 error.message);
        return false;
    }
    if (uv_poll_init(connection->daemon->loop, &connection->poll, connection->fd) == 0)
        return true;
    account_refund(connection->account, RESOURCE_CONNECTIONS, 1);
    return false;
}

bool connection_open(struct daemon *daemon, int fd)
{
    struct connection *connection = must_allocate(sizeof *connection);
    *connection = (struct connection){.daemon = daemon, .fd = fd};
    if (!admit(connection)) {
        free(connection->peer.groups);
        free(connection);
        close(fd);
        return false;
    }
    connection->poll.data = connection;
    update_interest(connection);
    return true;
}

static void free_connection(uv_handle_t *poll)
{
    free(poll->data);
}

void connection_close(struct connection *connection)
{
    struct daemon *daemon = connection->daemon;
    requests_drop(connection);
    if (connection->client)
        connection->client->connection = NULL;
    inbox_clear(&connection->inbox, connection->account);
    outbox_clear(&connection->outbox, connection->account);
    account_refund(connection->account, RESOURCE_CONNECTIONS, 1);
    uv_close((uv_handle_t *)&connection->poll, free_connection);
    close(connection->fd);
    free(connection->peer.groups);
    if (daemon->arguments.is_private)
        uv_stop(daemon->loop);
}
