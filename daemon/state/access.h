/* Who may use which arena. An arena is named "uid:N" for a user's own, or by the configuration. */
#pragma once

#include "daemon/memory/arena.h"

/* A process, as the kernel describes it. */
struct peer {
    pid_t pid;
    uid_t uid;
    gid_t *gids; /* the primary one too */
    size_t gid_count;
};

void peer_name_own_arena(const struct peer *peer, char name[static ARENA_NAME_SIZE]);
/* Whether it may open the arena, look into it and manage it. Root may use all. */
bool peer_may_use(const struct peer *peer, const struct arena *arena);
/* Checks the arena that the peer names; when `wanted` is NULL, that is its own. */
bool peer_choose_arena(const struct peer *peer, const struct memory *memory, const char *wanted,
                       size_t length, char name[static ARENA_NAME_SIZE], struct mp_error *error);
