#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/listing.h"

static const struct field fields[] = {
    {"pid", FIELD_NUMBER},     {"uid", FIELD_NUMBER},
    {"command", FIELD_TEXT},   {"arena", FIELD_TEXT, .matters = has_several_arenas},
    {"regions", FIELD_NUMBER}, {"bytes", FIELD_BYTES},
    {"waiting", FIELD_NUMBER}, {"connected", FIELD_FLAG},
    {"evicted", FIELD_FLAG},
};

const struct listing clients_listing = {"clients", memplan_list_clients, fields, COUNT_OF(fields),
                                        .is_for_rescue = true};

static enum exit_status run(const struct arguments *arguments)
{
    return show_listing(&clients_listing, arguments);
}

const struct command clients_command = {
    .name = "clients",
    .summary = "List the processes that use an arena",
    .details = "Shows the clients of your arenas; root sees all. One that is not connected has\n"
               "lost its socket but still lives, and keeps its regions.",
    .options = WITH(JSON),
    .run = run,
};
