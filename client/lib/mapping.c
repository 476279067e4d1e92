#include "client/lib/mapping.h"

#include "client/lib/descriptors.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* So that huge pages can be mapped, and aligned offsets are aligned addresses. */
#define ALIGNMENT ((size_t)2 << 20)

static char *claim_addresses(char *at, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    return mmap(at, size, PROT_NONE, flags, -1, 0);
}

/* A core dump would commit every hole that it read. */
static int map(struct mp_mapping *mapping, int descriptor, uint64_t offset, size_t size,
               int protection)
{
    size_t margin = (size_t)sysconf(_SC_PAGESIZE);
    size_t range_size = size + ALIGNMENT + 2 * margin;
    char *range = claim_addresses(NULL, range_size);
    if (range == MAP_FAILED)
        return errno;
    char *bytes = range + margin + (offset - (uintptr_t)(range + margin)) % ALIGNMENT;
    if ((size > 0 && mmap(bytes, size, protection, MAP_SHARED | MAP_NORESERVE | MAP_FIXED,
                          descriptor, (off_t)offset) == MAP_FAILED) ||
        madvise(range, range_size, MADV_DONTFORK) < 0 ||
        madvise(range, range_size, MADV_DONTDUMP) < 0) {
        int cause = errno;
        munmap(range, range_size);
        return cause;
    }
    *mapping = (struct mp_mapping){range, range_size, bytes};
    return 0;
}

int mp_mapping_open(struct mp_mapping *mapping, int descriptor, uint64_t offset, uint64_t size,
                    int protection)
{
    if (size > SIZE_MAX - 2 * ALIGNMENT)
        return ENOMEM;
    mp_hold_off_forks();
    int cause = map(mapping, descriptor, offset, (size_t)size, protection);
    mp_allow_forks();
    return cause;
}

void mp_mapping_blank(const struct mp_mapping *mapping)
{
    claim_addresses(mapping->range, mapping->range_size);
}

void mp_mapping_close(struct mp_mapping *mapping)
{
    if (mapping->range)
        munmap(mapping->range, mapping->range_size);
    *mapping = (struct mp_mapping){0};
}
