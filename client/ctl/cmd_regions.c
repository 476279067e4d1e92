#include "client/ctl/cleanup.h"
#include "client/ctl/command.h"
#include "client/ctl/listing.h"

static const struct field fields[] = {
    {"name", FIELD_TEXT},  {"arena", FIELD_TEXT},     {"base", FIELD_NUMBER},
    {"size", FIELD_BYTES}, {"buffers", FIELD_NUMBER}, {"holders", FIELD_NUMBER},
    {"kept", FIELD_FLAG},
};

static enum exit_status run(const struct arguments *arguments)
{
    struct listing listing = {memplan_regions, fields, COUNT_OF(fields)};
    return show_listing(&listing, arguments);
}

const struct command regions_command = {
    .name = "regions",
    .summary = "List the regions",
    .details = "Shows the regions in your arena; root sees all. A kept region lasts until\n"
               "memplanctl remove, and any other ends with its last holder.",
    .options = WITH(JSON),
    .run = run,
};
