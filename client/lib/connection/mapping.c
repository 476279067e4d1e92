#include "client/lib/connection/mapping.h"

#include <errno.h>
#include <stdlib.h>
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
    *mapping->range = (struct mp_addresses){range, range_size};
    mapping->bytes = bytes;
    mp_fence_in_children(mapping->range);
    return 0;
}

int mp_mapping_open(struct mp_mapping *mapping, int descriptor, uint64_t offset, uint64_t size,
                    int protection)
{
    if (size > SIZE_MAX - 2 * ALIGNMENT || !(mapping->range = malloc(sizeof *mapping->range)))
        return ENOMEM;
    mp_hold_off_forks();
    int cause = map(mapping, descriptor, offset, (size_t)size, protection);
    mp_allow_forks();
    if (cause != 0) {
        free(mapping->range);
        mapping->range = NULL;
    }
    return cause;
}

/* Made elsewhere and then moved, so that a failure leaves the old mapping whole. */
int mp_mapping_make_private(const struct mp_mapping *mapping, int descriptor, uint64_t offset,
                            size_t size)
{
    if (size == 0)
        return 0;
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor,
                      (off_t)offset);
    if (copy == MAP_FAILED)
        return errno;
    if (madvise(copy, size, MADV_DONTDUMP) == 0 &&
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapping->bytes) != MAP_FAILED)
        return 0;
    int cause = errno;
    munmap(copy, size);
    return cause;
}

void mp_mapping_blank(const struct mp_mapping *mapping)
{
    claim_addresses(mapping->range->start, mapping->range->size);
}

void mp_mapping_close(struct mp_mapping *mapping)
{
    if (!mapping->range)
        return;
    mp_hold_off_forks();
    munmap(mapping->range->start, mapping->range->size);
    LIST_REMOVE(mapping->range, link);
    mp_allow_forks();
    free(mapping->range);
    *mapping = (struct mp_mapping){0};
}
