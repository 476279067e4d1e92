/* Replies that hand out a new client's lifeline. They wait until the service manager has the other
 * end. */
#pragma once

#include "daemon/state/client.h"

/* Takes over the reply, which holds the far end. Later requests of the connection wait for it. */
void handover_start(struct request *request, struct client *client, struct reply *reply);
