/* Replies that hand out a new client's lifeline. They wait until the service manager has the other
 * end. */
#pragma once

#include "daemon/rpc/request.h"

/* Takes over the reply, which holds the far end. Later requests of the connection wait for it. */
void reply_with_lifeline(struct request *request, struct client *client, struct reply *reply);
