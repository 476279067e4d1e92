#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/connect.h"

static enum exit_status run(const struct arguments *arguments)
{
    uint64_t bytes;
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_shared(arguments, &error);
    if (!memplan_trim(connection, &bytes, &error))
        return report_error(error);
    printf("returned %s\n", format_bytes(bytes).text);
    return EXIT_DONE;
}

const struct command trim_command = {
    .name = "trim",
    .summary = "Give cached pages back to the kernel",
    .details = "Released pages stay resident, so that the next reserve finds them warm. This\n"
               "returns those of your arena now; for root, those of every arena.",
    .run = run,
};
