/* Recomputes what the accounts are charged for connections, their requests and their bytes. */
#pragma once

#include "daemon/rpc/server.h"

/* Slow, and only between changes. */
bool server_audit(const struct server *server, struct mp_error *error);
