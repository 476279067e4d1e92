#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/held_buffer.h"

static enum exit_status run(const struct arguments *arguments)
{
    AUTO(memplan_buffer) *buffer = hold_buffer(arguments, FOR_READING);
    if (!buffer)
        return EXIT_ERROR;
    AUTO(memplan_error) *error = NULL;
    MEMPLAN_SCOPED_LOCK(data, buffer, &error);
    if (!data)
        return report_error(error);
    fwrite(data, 1, memplan_buffer_size(buffer), stdout);
    return EXIT_DONE;
}

const struct command read_command = {
    .name = "read",
    .operands = {"NAME", "BUFFER"},
    .summary = "Copy a buffer's bytes to stdout",
    .details = "NAME is a region's name, and BUFFER the id of a buffer in it.",
    .options = WITH(ARENA) | WITH(WAIT),
    .run = run,
};
