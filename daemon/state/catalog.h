/* What an arena holds: its regions, their names and their groups. */
#pragma once

#include "daemon/memory/arena.h"
#include "daemon/state/state.h"

struct catalog {
    struct state *state;
    struct arena *arena;
    struct region *regions;
    struct region *names;         /* the named ones, by name */
    struct group *groups;         /* by name */
    struct awaited_name *awaited; /* by name */
    struct tally tally;
    size_t references;    /* clients and regions */
    uint64_t fingerprint; /* of its arena, the same after a restart */
    struct catalog *prev, *next;
};

/* NULL if no client or region is in an arena of that name. */
struct catalog *catalog_find(const struct state *state, const char *arena_name);
/* These return a new reference. The first makes the arena if need be. */
struct catalog *catalog_open(struct state *state, const char *arena_name, struct mp_error *error);
/* Takes over a reference to an arena that has no catalog. */
struct catalog *catalog_new(struct state *state, struct arena *arena);
struct catalog *catalog_ref(struct catalog *catalog);
void catalog_unref(struct catalog *catalog);
