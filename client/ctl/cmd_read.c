#include "client/ctl/command.h"
#include "client/ctl/request.h"

static enum exit_status run(const struct arguments *arguments)
{
    AUTO_HELD_BUFFER buffer = {0};
    if (!hold_buffer(&buffer, arguments))
        return EXIT_ERROR;
    if (buffer.size > 0)
        fwrite(buffer.data, 1, buffer.size, stdout);
    return EXIT_DONE;
}

const struct command read_command = {
    .name = "read",
    .operands = {"NAME", "BUFFER"},
    .summary = "Copy a buffer's bytes to stdout",
    .details = "NAME is a region's name, and BUFFER the id of a buffer in it.",
    .run = run,
};
