#include "daemon/memory/arena.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/base/machine.h"
#include "daemon/base/observer.h"
#include "daemon/memory/ceiling.h"
#include "proto/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* A client may map its arena whole, as release 0.1.0 does, and may have several. */
    ARENAS_PER_ADDRESS_SPACE = 8,
    LEAST_ADDRESSES_PER_BUDGET_BYTE = 4,
};
#define MIN_ARENA_BYTES ((uint64_t)1 << 30)

struct arena *arena_find(const struct memory *memory, const char *name)
{
    struct arena *arena;
    DL_FOREACH (memory->arenas, arena)
        if (strcmp(arena->name, name) == 0)
            break;
    return arena;
}

static uint64_t size_for(uint64_t budget)
{
    uint64_t affordable =
        smaller(ceiling_highest(budget), machine_address_space() / ARENAS_PER_ADDRESS_SPACE);
    uint64_t size =
        align_up(larger(affordable, budget * LEAST_ADDRESSES_PER_BUDGET_BYTE), MIN_ARENA_BYTES);
    return smaller(size, machine_largest_file() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES);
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

struct arena *arena_adopt(struct memory *memory, uint64_t id, const char *name, int fd,
                          uint64_t size)
{
    struct arena *arena = must_allocate(sizeof *arena);
    *arena = (struct arena){.memory = memory, .id = id, .fd = fd, .size = size, .references = 1};
    snprintf(arena->name, sizeof arena->name, "%s", name);
    space_init(&arena->space, size, &memory->warmth);
    DL_APPEND(memory->arenas, arena);
    if (arena->space.sure_budget + machine_page_size() <= memory->settings->budget)
        log_line(LOG_NOTICE,
                 "arena %s has %" PRIu64
                 " bytes of addresses, so holes may cause refusals once more "
                 "than %" PRIu64 " are in use",
                 mp_quote(name).text, size, arena->space.sure_budget);
    return arena;
}

struct arena *arena_new(struct memory *memory, uint64_t id, const char *name,
                        struct mp_error *error)
{
    uint64_t budget = memory->settings->budget, size = size_for(budget);
    if (size < budget) {
        mp_error_set(error, MP_UNAVAILABLE, MP_NO_INDEX,
                     "the daemon cannot make an arena: its `ulimit -f` of %" PRIu64
                     " bytes is too low for a budget of %" PRIu64 "; start it without that limit",
                     machine_largest_file(), budget);
        return NULL;
    }
    int fd = make_sealed_file(size, error);
    if (fd < 0)
        return NULL;
    struct arena *arena = arena_adopt(memory, id, name, fd, size);
    NOTIFY(memory->observer, arena_made, arena);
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
    NOTIFY(arena->memory->observer, arena_ended, arena);
    DL_DELETE(arena->memory->arenas, arena);
    space_clear(&arena->space);
    close(arena->fd);
    free(arena);
}
