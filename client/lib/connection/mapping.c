#include "client/lib/connection/mapping.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static char *map_nothing(char *at, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    return mmap(at, size, PROT_NONE, flags, -1, 0);
}

/* After mlockall every new mapping counts against `ulimit -l`, but an unlocked one may grow. */
static char *claim_addresses(size_t page, size_t size)
{
    char *seed = map_nothing(NULL, page);
    if (seed == MAP_FAILED)
        return seed;
    munlock(seed, page);
    char *range = mremap(seed, page, size, MREMAP_MAYMOVE);
    if (range == MAP_FAILED)
        munmap(seed, page);
    return range;
}

static bool map_at(struct mp_mapping *mapping, char *wish, int descriptor, uint64_t offset,
                   size_t size, int protection)
{
    char *bytes =
        mmap(wish, size, protection, MAP_SHARED | MAP_NORESERVE, descriptor, (off_t)offset);
    if (bytes != wish && bytes != MAP_FAILED)
        munmap(bytes, size);
    *mapping->range = (struct mp_addresses){wish, size};
    mapping->bytes = wish;
    return bytes == wish;
}

static int map_anywhere(struct mp_mapping *mapping, int descriptor, uint64_t offset, size_t size,
                        int protection)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t wanted = (size + page - 1) / page * page + 2 * page;
    char *claimed = claim_addresses(page, wanted + MP_MAPPING_ALIGNMENT);
    if (claimed == MAP_FAILED)
        return errno;
    size_t lead = (size_t)((offset - (uintptr_t)(claimed + page)) % MP_MAPPING_ALIGNMENT);
    char *range = claimed + lead;
    if (lead > 0)
        munmap(claimed, lead);
    munmap(range + wanted, MP_MAPPING_ALIGNMENT - lead);
    *mapping->range = (struct mp_addresses){range, wanted};
    mapping->bytes = range + page;
    if (size == 0 || mmap(mapping->bytes, size, protection, MAP_SHARED | MAP_NORESERVE | MAP_FIXED,
                          descriptor, (off_t)offset) != MAP_FAILED)
        return 0;
    int cause = errno;
    munmap(range, wanted);
    return cause;
}

static int keep_to_this_process(struct mp_addresses *range)
{
    if (madvise(range->start, range->size, MADV_DONTFORK) < 0 ||
        madvise(range->start, range->size, MADV_DONTDUMP) < 0) {
        /* madvise says EAGAIN for too many mappings, which from mmap means `ulimit -l`. */
        int cause = errno == EAGAIN ? ENOMEM : errno;
        munmap(range->start, range->size);
        return cause;
    }
    mp_fence_in_children(range);
    return 0;
}

int mp_mapping_open(struct mp_mapping *mapping, char *wish, int descriptor, uint64_t offset,
                    uint64_t size, int protection)
{
    if (size > SIZE_MAX - 2 * MP_MAPPING_ALIGNMENT ||
        !(mapping->range = calloc(1, sizeof *mapping->range)))
        return ENOMEM;
    mp_hold_off_forks();
    int cause = wish && map_at(mapping, wish, descriptor, offset, (size_t)size, protection)
                    ? 0
                    : map_anywhere(mapping, descriptor, offset, (size_t)size, protection);
    if (cause == 0)
        cause = keep_to_this_process(mapping->range);
    mp_allow_forks();
    if (cause != 0) {
        free(mapping->range);
        *mapping = (struct mp_mapping){0};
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

/* Unlocked before, to make room under `ulimit -l`, and after, to leave that room. */
bool mp_mapping_blank(const struct mp_mapping *mapping)
{
    const struct mp_addresses *range = mapping->range;
    munlock(range->start, range->size);
    bool blanked = map_nothing(range->start, range->size) != MAP_FAILED ||
                   mprotect(range->start, range->size, PROT_NONE) == 0;
    munlock(range->start, range->size);
    return blanked;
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

bool mp_fail_mapping(struct mp_error *error, const char *what, uint64_t size, int cause)
{
    struct rlimit limit;
    if (cause == EAGAIN && getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        return mp_fail(error, MP_NO_MEMORY,
                       "cannot map %s: this process locks its memory, and %" PRIu64
                       " more bytes would pass its limit of %" PRIu64
                       "; raise `ulimit -l` (RLIMIT_MEMLOCK, or LimitMEMLOCK in a unit)",
                       what, size, (uint64_t)limit.rlim_cur);
    return mp_fail(error, MP_NO_MEMORY, "cannot map %s: %s; check `ulimit -v` and vm.max_map_count",
                   what, strerror(cause));
}
