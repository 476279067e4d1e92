/* Tells the daemon that a hold has ended. */
#pragma once

#include "client/lib/connection/connection.h"

bool mp_release(memplan_connection *connection, uint64_t hold, struct mp_error *error);
/* Leaves it to a thread if the daemon is down. That lasts until the daemon is back, or lost. */
bool mp_release_promptly(memplan_connection *connection, uint64_t hold, struct mp_error *error);
