/* From the command line to libmemplan and back: connections, options and errors. */
#pragma once

#include "client/ctl/arguments.h"
#include "client/ctl/message.h"

#include <memplan.h>

/* The daemon at --socket, or at the default socket. */
memplan_connection *connect_shared(const struct arguments *arguments, memplan_error **error);
/* The daemon at --socket, or a private one. */
memplan_connection *connect_for_planning(const struct arguments *arguments, memplan_error **error);
/* What the command line says about planning and waiting. NULL, with a message, if out of memory. */
memplan_options *planning_options(const struct arguments *arguments);

enum exit_status exit_status_of(const memplan_error *error);
/* Says the error and returns its exit status. */
enum exit_status report_error(const memplan_error *error);

enum purpose {
    FOR_READING,
    FOR_WRITING
};

/* The buffer that the operands NAME and BUFFER name. NULL, with a message, on failure. */
memplan_buffer *hold_buffer(const struct arguments *arguments, enum purpose purpose);
