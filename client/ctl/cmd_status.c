#include "client/ctl/cleanup.h"
#include "client/ctl/command.h"
#include "client/ctl/listing.h"

static const struct field fields[] = {
    {"budget", FIELD_BYTES}, {"used", FIELD_BYTES},     {"peak", FIELD_BYTES},
    {"cached", FIELD_BYTES}, {"regions", FIELD_NUMBER}, {"clients", FIELD_NUMBER},
};

static enum exit_status run(const struct arguments *arguments)
{
    struct listing listing = {memplan_status, fields, COUNT_OF(fields), .single = true};
    return show_listing(&listing, arguments);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon's budget and how much of it is used",
    .details = "used is the sum of the regions' sizes, and peak is the most that it has been.",
    .options = WITH(JSON),
    .run = run,
};
