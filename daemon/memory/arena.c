#include "daemon/memory/arena.h"

#include "daemon/base/allocate.h"
#include "proto/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

/* Addresses cost nothing, and with plenty of them the holes between regions cause no refusals. */
enum {
    ADDRESSES_PER_BUDGET_BYTE = 4
};
#define MIN_ARENA_BYTES ((uint64_t)1 << 30)

struct arena *arena_find(const struct daemon *daemon, const char *name)
{
    struct arena *arena;
    DL_FOREACH (daemon->arenas, arena)
        if (strcmp(arena->name, name) == 0)
            break;
    return arena;
}

static int make_sealed_file(uint64_t size, struct mp_error *error)
{
    int fd = memfd_create("memplan-arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    mp_error_set(error, MP_UNAVAILABLE, MP_NO_INDEX, "the daemon cannot make an arena: %s",
                 strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

struct arena *arena_adopt(struct daemon *daemon, uint64_t id, const char *name, int fd,
                          uint64_t size)
{
    struct arena *arena = must_allocate(sizeof *arena);
    *arena = (struct arena){.daemon = daemon, .id = id, .fd = fd, .size = size, .references = 1};
    snprintf(arena->name, sizeof arena->name, "%s", name);
    space_init(&arena->space, size, &daemon->garbage.warmth);
    DL_APPEND(daemon->arenas, arena);
    return arena;
}

struct arena *arena_open(struct daemon *daemon, const char *name, struct mp_error *error)
{
    struct arena *arena = arena_find(daemon, name);
    if (arena)
        return arena_ref(arena);
    uint64_t size = align_up(daemon->settings.budget * ADDRESSES_PER_BUDGET_BYTE, MIN_ARENA_BYTES);
    int fd = make_sealed_file(size, error);
    if (fd < 0)
        return NULL;
    arena = arena_adopt(daemon, ++daemon->last_id, name, fd, size);
    supervisor_store(&daemon->supervisor, fd, "arena", arena->id);
    ledger_arena(arena);
    return arena;
}

struct arena *arena_ref(struct arena *arena)
{
    arena->references++;
    return arena;
}

void arena_unref(struct arena *arena)
{
    if (--arena->references > 0 || arena->space.warm_bytes > 0)
        return;
    ledger_end(&arena->daemon->ledger, arena->id);
    ledger_commit(&arena->daemon->ledger);
    supervisor_unstore(&arena->daemon->supervisor, "arena", arena->id);
    DL_DELETE(arena->daemon->arenas, arena);
    space_clear(&arena->space);
    close(arena->fd);
    free(arena);
}
