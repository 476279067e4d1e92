#include "daemon/config/settings.h"

#include "proto/limits.h"

#include <inttypes.h>
#include <stdlib.h>

void settings_clear(struct settings *settings)
{
    for (size_t k = 0; k < settings->arena_count; k++)
        free(settings->arenas[k].gids);
    free(settings->arenas);
    free(settings->users);
    *settings = (struct settings){0};
}

uint64_t settings_limit(const struct settings *settings, uid_t uid, enum resource resource)
{
    for (size_t k = 0; k < settings->user_count; k++)
        if (settings->users[k].uid == uid && settings->users[k].limits[resource] != MP_NONE)
            return settings->users[k].limits[resource];
    return settings->limits[resource];
}

bool settings_allow(const struct settings *settings, uid_t uid, enum resource resource,
                    uint64_t total, struct mp_error *error)
{
#define RESOURCE_NOUN(symbol, key, noun, limit) noun,
    static const char *const nouns[] = {RESOURCES(RESOURCE_NOUN)};
#undef RESOURCE_NOUN
    uint64_t limit = settings_limit(settings, uid, resource);
    return total <= limit ||
           mp_fail(error, MP_TOO_LARGE, "uid %u is at its limit of %" PRIu64 " %s", uid, limit,
                   nouns[resource]);
}
