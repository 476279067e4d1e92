#include "daemon/state/catalog.h"

#include "daemon/base/allocate.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

/*
 * Drawn from the file itself, which a restart keeps and a loss of state replaces. Inode numbers
 * start again at each boot, and kernels before 5.18 give a memfd no time of birth.
 */
static uint64_t fingerprint_of(const struct arena *arena)
{
    struct statx status = {0};
    statx(arena->fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status);
    struct {
        uint64_t inode, born_s, born_ns;
        char boot[40];
    } facts = {status.stx_ino, (uint64_t)status.stx_btime.tv_sec, status.stx_btime.tv_nsec};
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)!read(fd, facts.boot, sizeof facts.boot);
        close(fd);
    }
    uint64_t digest[crypto_generichash_BYTES_MIN / sizeof(uint64_t)];
    crypto_generichash((unsigned char *)digest, sizeof digest, (unsigned char *)&facts,
                       sizeof facts, NULL, 0);
    return digest[0];
}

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
    *catalog =
        (struct catalog){state, arena, .references = 1, .fingerprint = fingerprint_of(arena)};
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
