/* The daemon that the command line names. */
#pragma once

#include "client/ctl/commands/support/arguments.h"

#include <memplan.h>

/* The daemon at --socket, or at the default socket. */
memplan_connection *connect_shared(const struct arguments *arguments, memplan_error **error);
/* The same, for the commands that must work at the limit of connections. */
memplan_connection *connect_for_rescue(const struct arguments *arguments, memplan_error **error);
/* The daemon at --socket, or a private one. */
memplan_connection *connect_for_planning(const struct arguments *arguments, memplan_error **error);
