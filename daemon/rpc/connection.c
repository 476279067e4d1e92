#include "daemon/rpc/connection.h"

#include <sys/socket.h>

enum {
    PAUSE_AT_UNSENT_BYTES = 16 << 10
};

bool connection_accepts_requests(const struct connection *connection)
{
    return !connection->broken && !connection->is_paused &&
           connection->request_count < MP_MAX_IN_FLIGHT &&
           connection->outbox.bytes < PAUSE_AT_UNSENT_BYTES;
}

bool connection_is_finished(const struct connection *connection)
{
    return connection->broken || (connection->input_ended && !connection->backlog &&
                                  !connection->requests && !connection->outbox.queue);
}

void connection_watch(struct connection *connection)
{
    int interest = CONNECTION_HANG_UP;
    if (connection_accepts_requests(connection) && !connection->backlog && !connection->input_ended)
        interest |= UV_READABLE;
    /* Being writable also serves to get another turn. */
    if (connection->outbox.queue ||
        (connection->backlog && connection_accepts_requests(connection)) ||
        connection_is_finished(connection))
        interest |= UV_WRITABLE;
    if (interest != connection->interest)
        uv_poll_start(&connection->poll, interest, connection->on_event);
    connection->interest = interest;
}

void connection_send(struct connection *connection, struct reply *reply)
{
    ledger_flush(connection->ledger);
    if (!outbox_send(&connection->outbox, connection->fd, connection->account, reply)) {
        connection->broken = true;
        shutdown(connection->fd, SHUT_RDWR);
    }
    connection_watch(connection);
}
