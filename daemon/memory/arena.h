/* An arena: one sparse, size-sealed memfd, shared by everyone who may open it. */
#pragma once

#include "daemon/memory/memory.h"

struct arena {
    struct memory *memory;
    uint64_t id;
    char name[ARENA_NAME_SIZE];
    int fd;
    uint64_t size;
    struct space space;
    bool may_have_remnants; /* of huge pages, since it was last swept */
    bool may_have_strays;   /* a client has gone since it was last looked at */
    size_t references;      /* its users, and pages on their way back */
    struct arena *prev, *next;
};

/* NULL if nobody is using one of that name. */
struct arena *arena_find(const struct memory *memory, const char *name);
/* These return a new reference. The second takes over a file, and tells no observer. */
struct arena *arena_new(struct memory *memory, uint64_t id, const char *name,
                        struct mp_error *error);
struct arena *arena_adopt(struct memory *memory, uint64_t id, const char *name, int fd,
                          uint64_t size);
struct arena *arena_ref(struct arena *arena);
/* It ends with its last reference, unless it has warm pages. */
void arena_unref(struct arena *arena);
