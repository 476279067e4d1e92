#include "client/ctl/commands/support/held_buffer.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/message.h"
#include "client/ctl/commands/support/connect.h"

static bool check_id(const memplan_plan *plan, const char *name, const char *id)
{
    size_t index = memplan_plan_find(plan, id);
    if (index == MEMPLAN_NO_INDEX && memplan_plan_buffer_count(plan) == 0)
        return fail("region %s has no buffers", quote(name).text);
    if (index == MEMPLAN_NO_INDEX)
        return fail("region %s has no buffer %s; give an id, such as %s", quote(name).text,
                    quote(id).text, quote(memplan_plan_id(plan, 0)).text);
    if (memplan_plan_offset(plan, index) == MEMPLAN_NONE)
        return fail("tensor %s is external, so region %s holds no bytes for it", quote(id).text,
                    quote(name).text);
    return true;
}

memplan_buffer *hold_buffer(const struct arguments *arguments, enum purpose purpose)
{
    const char *name = arguments->operands[0], *id = arguments->operands[1];
    AUTO(memplan_options) *options = memplan_options_new();
    if (!options) {
        say("out of memory");
        return NULL;
    }
    memplan_options_set_wait(options, arguments->number[OPTION_WAIT]);
    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_shared(arguments, &error);
    AUTO(memplan_region) *region = memplan_attach(connection, name, options, &error);
    if (region && !check_id(memplan_region_plan(region), name, id))
        return NULL;
    memplan_buffer *buffer = memplan_buffer_find(region, id, &error);
    if (!buffer)
        report_error(error);
    if (purpose == FOR_READING || !memplan_buffer_is_read_only(buffer))
        return buffer;
    say("region %s is published, so it is read-only; to change it, remove it and load it anew",
        quote(name).text);
    memplan_buffer_free(buffer);
    return NULL;
}
