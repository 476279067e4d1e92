#include "client/ctl/commands/support/connect.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/programs.h"

memplan_connection *connect_shared(const struct arguments *arguments, memplan_error **error)
{
    memplan_connection *connection = memplan_connect(arguments->text[OPTION_SOCKET], error);
    const char *arena = arguments->text[OPTION_ARENA];
    if (!arena || memplan_use_arena(connection, arena, error))
        return connection;
    memplan_disconnect(connection);
    return NULL;
}

memplan_connection *connect_for_rescue(const struct arguments *arguments, memplan_error **error)
{
    return memplan_connect_rescue(arguments->text[OPTION_SOCKET], error);
}

memplan_connection *connect_for_planning(const struct arguments *arguments, memplan_error **error)
{
    if (arguments->given & WITH(SOCKET))
        return connect_shared(arguments, error);
    const char *chosen = getenv("MEMPLAND");
    AUTO(char) *sibling = chosen && *chosen ? NULL : find_sibling("mempland");
    return memplan_connect_private(sibling, error);
}
