#include "client/ctl/request.h"

#include "client/ctl/cleanup.h"
#include "client/ctl/programs.h"

memplan_connection *connect_shared(const struct arguments *arguments, memplan_error **error)
{
    memplan_connection *connection = memplan_connect(arguments->text[OPTION_SOCKET], error);
    const char *arena = arguments->text[OPTION_ARENA];
    if (!arena || memplan_use_arena(connection, arena, error))
        return connection;
    memplan_disconnect(connection);
    return NULL;
}

memplan_connection *connect_for_planning(const struct arguments *arguments, memplan_error **error)
{
    if (arguments->given & WITH(SOCKET))
        return connect_shared(arguments, error);
    const char *chosen = getenv("MEMPLAND");
    AUTO(char) *sibling = chosen && *chosen ? NULL : find_sibling("mempland");
    return memplan_connect_private(sibling, error);
}

memplan_options *planning_options(const struct arguments *arguments)
{
    memplan_options *options = memplan_options_new();
    if (!options) {
        say("out of memory");
        return NULL;
    }
    if (arguments->given & WITH(STRATEGY))
        memplan_options_set_strategy(options, arguments->text[OPTION_STRATEGY]);
    if (arguments->given & WITH(CAPACITY))
        memplan_options_set_capacity(options, arguments->number[OPTION_CAPACITY]);
    if (arguments->given & WITH(TIME_LIMIT))
        memplan_options_set_time_limit(options, arguments->number[OPTION_TIME_LIMIT]);
    if (arguments->given & WITH(THREADS))
        memplan_options_set_threads(options, (unsigned)arguments->number[OPTION_THREADS]);
    memplan_options_set_wait(options, arguments->number[OPTION_WAIT]);
    return options;
}

enum exit_status exit_status_of(const memplan_error *error)
{
    switch (memplan_error_code(error)) {
    case MEMPLAN_NO_FIT:
    case MEMPLAN_MISPLACED:
        return EXIT_REFUTED;
    case MEMPLAN_UNDECIDED:
        return EXIT_UNDECIDED;
    default:
        return EXIT_ERROR;
    }
}

enum exit_status report_error(const memplan_error *error)
{
    say("%s", memplan_error_message(error));
    return exit_status_of(error);
}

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
    AUTO(memplan_options) *options = planning_options(arguments);
    if (!options)
        return NULL;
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
