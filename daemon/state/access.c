#include "daemon/state/access.h"

#include "daemon/base/allocate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OWN_PREFIX "uid:"

bool peer_identify(struct peer *peer, int socket)
{
    struct ucred credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof credentials}) < 0)
        return false;
    /* With no room, this fails and gives the size. */
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    *peer = (struct peer){credentials.pid, credentials.uid, must_allocate(size + sizeof(gid_t)), 1};
    peer->groups[0] = credentials.gid;
    if (size > 0 && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer->groups + 1, &size) == 0)
        peer->group_count += size / sizeof(gid_t);
    return true;
}

static void name_own(const struct peer *peer, char name[static ARENA_NAME_SIZE])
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
    name_own(peer, own);
    if (peer->uid == 0 || strcmp(name, own) == 0)
        return true;
    const struct arena_settings *arena = find_configured(settings, name);
    for (size_t k = 0; arena && k < arena->group_count; k++)
        for (size_t g = 0; g < peer->group_count; g++)
            if (peer->groups[g] == arena->groups[k])
                return true;
    return false;
}

bool peer_may_use(const struct peer *peer, const struct arena *arena)
{
    return may_use(peer, &arena->daemon->settings, arena->name);
}

bool peer_choose_arena(const struct peer *peer, const struct daemon *daemon,
                       msgpack_object_str wanted, char name[static ARENA_NAME_SIZE],
                       struct mp_error *error)
{
    name_own(peer, name);
    if (!wanted.ptr || mp_text_is(wanted, name))
        return true;
    snprintf(name, ARENA_NAME_SIZE, "%.*s", (int)wanted.size, wanted.ptr);
    /* Whether another user has an arena is not for this one to learn. */
    bool is_foreign = peer->uid != 0 && strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
    if (!is_foreign && (wanted.size >= ARENA_NAME_SIZE ||
                        (!find_configured(&daemon->settings, name) && !arena_find(daemon, name))))
        return mp_fail(error, MP_NOT_FOUND, "there is no arena named %s",
                       mp_quote_bytes(wanted.ptr, wanted.size).text);
    return may_use(peer, &daemon->settings, name) ||
           mp_fail(
               error, MP_DENIED,
               "uid %u may not use arena %s: it is neither its own nor that of one of its groups",
               peer->uid, mp_quote_bytes(wanted.ptr, wanted.size).text);
}
