#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/connect.h"

#include <inttypes.h>

static enum exit_status run(const struct arguments *arguments)
{
    const char *rest = arguments->operands[0];
    uint64_t pid, clients;
    if (!scan_digits(&rest, &pid) || *rest != '\0') {
        say("%s is not a pid; memplanctl clients lists them", quote(arguments->operands[0]).text);
        return EXIT_USAGE;
    }
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_for_rescue(arguments, &error);
    if (!memplan_evict(connection, pid, &clients, &error))
        return report_error(error);
    printf("evicted %" PRIu64 " client%s of pid %" PRIu64 "\n", clients, clients == 1 ? "" : "s",
           pid);
    return EXIT_DONE;
}

const struct command evict_command = {
    .name = "evict",
    .operands = {"PID"},
    .summary = "Take a stuck process's turn, names and budget from it",
    .details = "Regions that nobody else holds or keeps lose their contents. The process gets no\n"
               "signal, and its addresses go to nobody while it lives.",
    .run = run,
};
