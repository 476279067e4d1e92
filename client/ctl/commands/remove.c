#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/connect.h"

static enum exit_status run(const struct arguments *arguments)
{
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_shared(arguments, &error);
    if (!memplan_remove(connection, arguments->operands[0], &error))
        return report_error(error);
    return EXIT_DONE;
}

const struct command remove_command = {
    .name = "remove",
    .operands = {"NAME"},
    .summary = "End a named region",
    .details = "The name is free at once. Processes that hold the region keep its bytes until\n"
               "they release it.",
    .options = WITH(ARENA),
    .run = run,
};
