/* An arena: one sparse, size-sealed memfd, shared by everyone who may open it. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/memory/space.h"

struct arena {
    struct daemon *daemon;
    uint64_t id;
    char name[ARENA_NAME_SIZE];
    size_t region_count; /* of those that are granted */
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

/* NULL if nobody is using one of that name. */
struct arena *arena_find(const struct daemon *daemon, const char *name);
/* These return a new reference. The first makes the arena if need be; the second takes over a file.
 */
struct arena *arena_open(struct daemon *daemon, const char *name, struct mp_error *error);
struct arena *arena_adopt(struct daemon *daemon, uint64_t id, const char *name, int fd,
                          uint64_t size);
struct arena *arena_ref(struct arena *arena);
/* It ends with its last reference, unless it has warm pages. */
void arena_unref(struct arena *arena);
