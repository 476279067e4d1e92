/* A connection: a socket, read only as fast as its peer takes the replies. */
#pragma once

#include "daemon/rpc/inbox.h"
#include "daemon/rpc/outbox.h"
#include "daemon/state/access.h"

struct connection {
    struct daemon *daemon;
    struct account *account;
    struct client *client; /* after `open` */
    bool lost_client;      /* it had one, whose lifeline hung up */
    bool is_handing_over;  /* a reply with a lifeline is waiting for the service manager */
    struct peer peer;

    int fd;
    uv_poll_t poll;
    int interest;
    struct inbox inbox;
    struct outbox outbox;
    bool backlog;     /* the inbox may hold whole messages */
    bool input_ended; /* it closes once everything is answered */
    bool broken;      /* it closes in the loop's next turn */

    struct request *requests;
    size_t request_count;
};

/* Takes the socket over. Returns false if it had to be closed. */
bool connection_open(struct daemon *daemon, int fd);
/* Takes the reply over. Never closes the connection under its caller. */
void connection_send(struct connection *connection, struct reply *reply);
/* Not from one of this connection's own requests. */
void connection_close(struct connection *connection);
