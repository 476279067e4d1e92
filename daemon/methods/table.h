/* The list of methods. */
#pragma once

#include "daemon/rpc/server.h"

/* Hands a request to its method, for a server's `serve`. */
void methods_serve(struct connection *connection, const struct envelope *envelope,
                   struct message *message);
