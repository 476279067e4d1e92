/* Who may use which arena. An arena is named "uid:N" for a user's own, or by the configuration. */
#pragma once

#include "daemon/memory/arena.h"
#include "proto/reader.h"

#include <sys/socket.h>

struct peer {
    pid_t pid;
    uid_t uid;
    gid_t *groups; /* the primary one too */
    size_t group_count;
};

/* As of the peer's connect. The caller frees `groups`. */
bool peer_identify(struct peer *peer, int socket);

/* Whether it may open the arena, look into it and manage it. Root may use all. */
bool peer_may_use(const struct peer *peer, const struct arena *arena);
/* Checks the arena that a request names; when its `ptr` is NULL, that is the peer's own. */
bool peer_choose_arena(const struct peer *peer, const struct daemon *daemon,
                       msgpack_object_str wanted, char name[static ARENA_NAME_SIZE],
                       struct mp_error *error);
