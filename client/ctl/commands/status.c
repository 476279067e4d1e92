#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/listing.h"

static bool has_quota(const memplan_table *table)
{
    return memplan_table_number(table, 0, "quota") < memplan_table_number(table, 0, "budget");
}

static bool has_plans(const memplan_table *table)
{
    uint64_t plans = memplan_table_number(table, 0, "plans");
    return plans > 0 && plans != MEMPLAN_NONE;
}

static bool is_planning(const memplan_table *table)
{
    uint64_t running = memplan_table_number(table, 0, "planning");
    return running != MEMPLAN_NONE && running + memplan_table_number(table, 0, "plan_queue") > 0;
}

static const struct field fields[] = {
    {"budget", FIELD_BYTES},
    {"used", FIELD_BYTES},
    {"peak", FIELD_BYTES},
    {"cached", FIELD_BYTES},
    {"cache_limit", FIELD_BYTES},
    {"kept", FIELD_BYTES},
    {"regions", FIELD_NUMBER},
    {"clients", FIELD_NUMBER},
    {"waiters", FIELD_NUMBER},
    {"quota", FIELD_BYTES, .matters = has_quota},
    {"quota_used", FIELD_BYTES, .matters = has_quota},
    {"plans", FIELD_NUMBER, .matters = has_plans},
    {"plan_bytes", FIELD_BYTES, .matters = has_plans},
    {"planning", FIELD_NUMBER, .matters = is_planning},
    {"plan_queue", FIELD_NUMBER, .matters = is_planning},
    {"plan_memory", FIELD_BYTES, .matters = is_planning},
    {"plan_memory_limit", FIELD_BYTES, .matters = is_planning},
};

const struct listing status_listing = {"status", memplan_status, fields, COUNT_OF(fields),
                                       .single = true};

static enum exit_status run(const struct arguments *arguments)
{
    return show_listing(&status_listing, arguments);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show the daemon's budget and how much of it is used",
    .details = "used is the sum of the regions' sizes, and peak is the most that it has been.\n"
               "cached is released pages that are still resident, and waiters the requests\n"
               "that wait. quota is your user's share, shown if it is below the budget.\n"
               "Stored plans and plans being made are shown if there are any.",
    .options = WITH(JSON),
    .run = run,
};
