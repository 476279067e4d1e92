/* A buffer of a named region, for the commands that read or change its bytes. */
#pragma once

#include "client/ctl/commands/support/arguments.h"

#include <memplan.h>

enum purpose {
    FOR_READING,
    FOR_WRITING
};

/* The buffer that the operands NAME and BUFFER name. NULL, with a message, on failure. */
memplan_buffer *hold_buffer(const struct arguments *arguments, enum purpose purpose);
