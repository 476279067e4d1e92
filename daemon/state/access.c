#include "daemon/state/access.h"

#include <stdio.h>
#include <string.h>

#define OWN_PREFIX "uid:"

void peer_name_own_arena(const struct peer *peer, char name[static ARENA_NAME_SIZE])
{
    snprintf(name, ARENA_NAME_SIZE, OWN_PREFIX "%u", peer->uid);
}

static const struct arena_settings *find_configured(const struct settings *settings,
                                                    const char *name)
{
    for (size_t k = 0; k < settings->arena_count; k++)
        if (strcmp(settings->arenas[k].name, name) == 0)
            return &settings->arenas[k];
    return NULL;
}

static bool may_use(const struct peer *peer, const struct settings *settings, const char *name)
{
    char own[ARENA_NAME_SIZE];
    peer_name_own_arena(peer, own);
    if (peer->uid == 0 || strcmp(name, own) == 0)
        return true;
    const struct arena_settings *arena = find_configured(settings, name);
    for (size_t k = 0; arena && k < arena->gid_count; k++)
        for (size_t g = 0; g < peer->gid_count; g++)
            if (peer->gids[g] == arena->gids[k])
                return true;
    return false;
}

bool peer_may_use(const struct peer *peer, const struct arena *arena)
{
    return may_use(peer, arena->memory->settings, arena->name);
}

bool peer_choose_arena(const struct peer *peer, const struct memory *memory, const char *wanted,
                       size_t length, char name[static ARENA_NAME_SIZE], struct mp_error *error)
{
    peer_name_own_arena(peer, name);
    if (!wanted || (length == strlen(name) && memcmp(wanted, name, length) == 0))
        return true;
    snprintf(name, ARENA_NAME_SIZE, "%.*s", (int)length, wanted);
    /* Whether another user has an arena is not for this one to learn. */
    bool is_foreign = peer->uid != 0 && strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
    if (!is_foreign && (length >= ARENA_NAME_SIZE ||
                        (!find_configured(memory->settings, name) && !arena_find(memory, name))))
        return mp_fail(error, MP_NOT_FOUND, "there is no arena named %s",
                       mp_quote_bytes(wanted, length).text);
    return may_use(peer, memory->settings, name) ||
           mp_fail(
               error, MP_DENIED,
               "uid %u may not use arena %s: it is neither its own nor that of one of its groups",
               peer->uid, mp_quote_bytes(wanted, length).text);
}
