/* An arena: one sparse, size-sealed memfd, shared by everyone who may open it. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/space.h"

struct arena {
    struct daemon *daemon;
    char name[32];
    uid_t owner;
    int fd;
    uint64_t size;
    struct space space;
    bool may_have_remnants; /* of huge pages, since it was last swept */
    struct region *regions;
    struct region *names; /* the named ones, by name */
    struct group *groups; /* by name */
    size_t references;    /* clients, regions and pages on their way back */
    struct arena *prev, *next;
};

/* NULL if the uid has none now. */
struct arena *arena_find(const struct daemon *daemon, uid_t owner);
/* A new reference to the uid's arena, which is made if need be. */
struct arena *arena_open(struct daemon *daemon, uid_t owner, struct mp_error *error);
struct arena *arena_ref(struct arena *arena);
/* It ends with its last reference, unless it has warm pages. */
void arena_unref(struct arena *arena);
