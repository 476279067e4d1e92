/* A connection: a socket, read only as fast as its peer takes the replies. */
#pragma once

#include "daemon/ledger/ledger.h"
#include "daemon/rpc/inbox.h"
#include "daemon/rpc/outbox.h"
#include "daemon/state/access.h"
#include "daemon/state/client.h"

enum {
    /* libuv reports a hang-up as any event that is asked for. UV_DISCONNECT is a half-close too. */
    CONNECTION_HANG_UP = UV_PRIORITIZED
};

struct connection {
    struct server *server;
    struct ledger *ledger; /* flushed before anything is sent */
    struct account *account;
    struct peer peer;
    struct client *client; /* after `open` */
    struct speaker speaker;
    bool lost_client; /* it had one, whose lifeline hung up */
    bool is_spare;    /* its uid had no room for it: see spare.h */

    int fd;
    uv_poll_t poll;
    uv_poll_cb on_event;
    int interest;
    struct inbox inbox;
    struct outbox outbox;
    bool is_paused;   /* its later requests wait for the reply to one */
    bool backlog;     /* the inbox may hold whole messages */
    bool input_ended; /* it closes once everything is answered */
    bool broken;      /* it closes in the loop's next turn */

    struct request *requests;
    size_t request_count;
    struct connection *prev, *next;
};

/* Takes the reply over. Never closes the connection under its caller. */
void connection_send(struct connection *connection, struct reply *reply);

bool connection_accepts_requests(const struct connection *connection);
bool connection_is_finished(const struct connection *connection);
/* Asks the loop for the events that it can use now. */
void connection_watch(struct connection *connection);
