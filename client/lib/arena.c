#include "client/lib/arena.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

/* So that huge pages can be mapped, and aligned offsets are aligned addresses. */
#define MAPPING_ALIGNMENT ((size_t)2 << 20)

void mp_arena_init(struct mp_arena *arena)
{
    *arena = (struct mp_arena){.lock = PTHREAD_MUTEX_INITIALIZER};
}

static bool send_open(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    MP_AUTO_CALL struct mp_call call = {0};
    msgpack_object_str token;
    const struct mp_field fields[] = {
        {"token", MP_TEXT, &token, MP_REQUIRED},
        {"size", MP_NUMBER, &arena->size, MP_REQUIRED},
        {0},
    };
    mp_channel_begin(channel, &call, "open");
    if (!mp_channel_call(channel, &call, error) || !mp_call_read(&call, fields, error) ||
        !mp_read_key(token, arena->token, error))
        return false;
    if (arena->size > SIZE_MAX - MAPPING_ALIGNMENT)
        return mp_fail(error, MP_NO_MEMORY, "the arena is larger than this process can address");
    arena->opened = true;
    return true;
}

/* Takes more addresses than needed, and gives back what lies outside an aligned range. */
static char *claim_aligned_addresses(size_t size)
{
    char *range = mmap(NULL, size + MAPPING_ALIGNMENT, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)range % MAPPING_ALIGNMENT;
    if (before > 0)
        munmap(range, before);
    munmap(range + before + size, MAPPING_ALIGNMENT - before);
    return range + before;
}

/* Returns 0 or an errno. A core dump would commit every hole that it read. */
static int map(struct mp_arena *arena, int descriptor)
{
    size_t size = (size_t)arena->size;
    char *bytes = claim_aligned_addresses(size);
    if (!bytes)
        return errno;
    if (mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE | MAP_FIXED,
             descriptor, 0) == MAP_FAILED ||
        madvise(bytes, size, MADV_DONTFORK) < 0 || madvise(bytes, size, MADV_DONTDUMP) < 0) {
        int cause = errno;
        munmap(bytes, size);
        return cause;
    }
    arena->bytes = bytes;
    return 0;
}

static bool open_and_map(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    if (!arena->opened && !send_open(arena, channel, error))
        return false;
    if (channel->descriptors.lifeline < 0)
        return mp_fail(error, MP_UNAVAILABLE,
                       "the arena's descriptors did not arrive, as when a process has too many "
                       "open files; close some and connect anew");
    mp_hold_off_forks();
    int cause = map(arena, channel->descriptors.arena);
    mp_allow_forks();
    return cause == 0 ||
           mp_fail(error, MP_NO_MEMORY,
                   "cannot map the arena's %" PRIu64 " bytes of addresses: %s; check `ulimit -v`",
                   arena->size, strerror(cause));
}

bool mp_arena_open(struct mp_arena *arena, struct mp_channel *channel, struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error))
        return false;
    if (arena->bytes)
        return true;
    pthread_mutex_lock(&arena->lock);
    bool mapped = arena->bytes || open_and_map(arena, channel, error);
    pthread_mutex_unlock(&arena->lock);
    return mapped;
}

void mp_arena_close(struct mp_arena *arena)
{
    if (arena->bytes)
        munmap(arena->bytes, (size_t)arena->size);
    pthread_mutex_destroy(&arena->lock);
}
