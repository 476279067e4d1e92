/* Opens and closes connections, and turns their bytes into requests for whoever has the methods. */
#pragma once

#include "daemon/base/machine.h"
#include "daemon/rpc/envelope.h"
#include "daemon/rpc/request.h"

struct server {
    struct state *state;
    struct ledger *ledger;
    /* Sees to the request's reply. The message lasts for the call, unless it is retained. */
    void (*serve)(struct connection *connection, const struct envelope *envelope,
                  struct message *message);
    bool ends_with_connection; /* stops the loop when one closes */
    struct unmapped_ids unmapped;
    struct connection *connections;
    struct message *retained;
};

/* Takes the socket over. Returns false if it had to be closed. */
bool server_accept(struct server *server, int fd);
/* Makes the connection the client's, and closes any that was. */
void connection_speak_for(struct connection *connection, struct client *client);
/* Not from one of this connection's own requests. */
void connection_close(struct connection *connection);

/* Moves a message to `retained`, where it outlasts its connection until it is dropped. */
void server_retain_message(struct server *server, struct message *retained,
                           struct message *message);
void server_drop_message(struct server *server, struct message *retained, struct account *account);
