#include "daemon/state/catalog.h"

#include "daemon/base/allocate.h"

#include <utlist.h>

struct catalog *catalog_find(const struct state *state, const char *arena_name)
{
    struct catalog *catalog;
    DL_FOREACH (state->catalogs, catalog)
        if (strcmp(catalog->arena->name, arena_name) == 0)
            break;
    return catalog;
}

struct catalog *catalog_new(struct state *state, struct arena *arena)
{
    struct catalog *catalog = must_allocate(sizeof *catalog);
    *catalog = (struct catalog){state, arena, .references = 1};
    DL_APPEND(state->catalogs, catalog);
    return catalog;
}

struct catalog *catalog_open(struct state *state, const char *arena_name, struct mp_error *error)
{
    struct catalog *catalog = catalog_find(state, arena_name);
    if (catalog)
        return catalog_ref(catalog);
    /* An arena outlasts its catalog while it has warm pages. */
    struct arena *arena = arena_find(state->memory, arena_name);
    arena =
        arena ? arena_ref(arena) : arena_new(state->memory, ++state->last_id, arena_name, error);
    return arena ? catalog_new(state, arena) : NULL;
}

struct catalog *catalog_ref(struct catalog *catalog)
{
    catalog->references++;
    return catalog;
}

void catalog_unref(struct catalog *catalog)
{
    if (--catalog->references > 0)
        return;
    DL_DELETE(catalog->state->catalogs, catalog);
    arena_unref(catalog->arena);
    free(catalog);
}
