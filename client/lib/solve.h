/* The calls that send a problem to the daemon. */
#pragma once

#include "client/lib/connection.h"

/* Makes a daemon know a plan that it forgot or never saw, and gives its id there. */
bool mp_resend_plan(memplan_connection *connection, const memplan_plan *plan,
                    char id[static MP_KEY_SIZE], struct mp_error *error);
