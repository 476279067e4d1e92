#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/listing.h"

static const struct field fields[] = {
    {"id", FIELD_NUMBER, .json_only = true},
    {"name", FIELD_TEXT},
    {"arena", FIELD_TEXT, .matters = has_several_arenas},
    {"state", FIELD_TEXT},
    {"group", FIELD_TEXT},
    {"base", FIELD_NUMBER, .json_only = true},
    {"size", FIELD_BYTES},
    {"buffers", FIELD_NUMBER},
    {"kept", FIELD_FLAG},
    {"holders", FIELD_NUMBER, .json_only = true},
    {"held_by", FIELD_HOLDERS},
};

const struct listing regions_listing = {"regions", memplan_list_regions, fields, COUNT_OF(fields),
                                        .has_holders = true};

static enum exit_status run(const struct arguments *arguments)
{
    return show_listing(&regions_listing, arguments);
}

const struct command regions_command = {
    .name = "regions",
    .summary = "List the regions",
    .details = "Shows the regions in your arenas; root sees all. A kept region lasts until\n"
               "memplanctl remove, and any other ends with its last holder.",
    .options = WITH(JSON),
    .run = run,
};
