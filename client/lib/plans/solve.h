/* The calls that send a problem to the daemon. */
#pragma once

#include "client/lib/connection/connection.h"

/* Writes the call that makes a daemon know a plan that it forgot or never saw. */
bool mp_begin_resend(memplan_connection *connection, struct mp_call *call, const memplan_plan *plan,
                     struct mp_error *error);
/* The plan's id in that daemon, from the call's reply. */
bool mp_read_resent_id(const struct mp_call *call, char id[static MP_KEY_SIZE],
                       struct mp_error *error);
