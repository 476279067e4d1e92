#include "client/lib/connection/windows.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* since Linux 5.14 */
#endif

/* Larger ones are mostly huge pages, which cost little to map. */
#define LARGEST_SPARE MP_MAPPING_ALIGNMENT

struct window {
    uint64_t offset, size;
    size_t holds;
    struct mp_mapping mapping;
};

static int compare_windows(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    if (a->offset != b->offset)
        return a->offset > b->offset ? 1 : -1;
    return (a->size > b->size) - (a->size < b->size);
}

/*
 * The kernel hands out addresses from just below the stack, so those at a quarter to a half of its
 * height stay free. There a window needs no search for an aligned place, neighbours merge into one
 * of the process's limited mappings, and a stray pointer meets nothing else.
 */
void mp_windows_init(struct mp_windows *windows)
{
    uintptr_t quarter = (uintptr_t)__builtin_frame_address(0) / 4, chance = 0;
    (void)!getrandom(&chance, sizeof chance, GRND_NONBLOCK);
    uintptr_t origin = (quarter + chance % quarter) & ~(MP_MAPPING_ALIGNMENT - 1);
    *windows = (struct mp_windows){PTHREAD_MUTEX_INITIALIZER, origin + MP_MAPPING_ALIGNMENT};
}

static char *place_of(const struct mp_windows *windows, uint64_t offset)
{
    return (char *)(windows->origin + (uintptr_t)offset); // NOLINT(performance-no-int-to-ptr)
}

static struct window *find(const struct mp_windows *windows, uint64_t offset, uint64_t size)
{
    struct window **node = tfind(&(struct window){offset, size}, &windows->open, compare_windows);
    return node ? *node : NULL;
}

static void forget(struct mp_windows *windows, struct window *window)
{
    tdelete(window, &windows->open, compare_windows);
    free(window);
}

static void close_spare(struct mp_windows *windows)
{
    if (!windows->spare)
        return;
    mp_mapping_close(&windows->spare->mapping);
    forget(windows, windows->spare);
    windows->spare = NULL;
}

static bool keep_as_spare(struct mp_windows *windows, struct window *window)
{
    char *bytes = window->mapping.bytes;
    /* This msync does nothing, but fails on locked memory, which would count against its limit. */
    if (window->size > LARGEST_SPARE || msync(bytes, window->size, MS_INVALIDATE) < 0 ||
        mprotect(bytes, window->size, PROT_NONE) < 0)
        return false;
    close_spare(windows);
    windows->spare = window;
    return true;
}

/* Opens the spare if it is this range, and else gets it out of the way. */
static void use_up_spare(struct mp_windows *windows, uint64_t offset, uint64_t size)
{
    const struct window *spare = windows->spare;
    if (spare && spare->offset == offset && spare->size == size &&
        mprotect(spare->mapping.bytes, size, PROT_READ | PROT_WRITE) == 0)
        windows->spare = NULL;
    close_spare(windows);
}

void mp_windows_clear(struct mp_windows *windows)
{
    close_spare(windows);
    pthread_mutex_destroy(&windows->lock);
}

/* A thread that held the lock at the fork may have left the tree half changed. */
void mp_windows_forget(struct mp_windows *windows)
{
    if (pthread_mutex_trylock(&windows->lock) == 0)
        tdestroy(windows->open, free);
}

static int add(struct mp_windows *windows, int descriptor, uint64_t offset, uint64_t size,
               struct window **added)
{
    struct window *window = malloc(sizeof *window);
    if (window)
        *window = (struct window){offset, size};
    if (!window || !tsearch(window, &windows->open, compare_windows)) {
        free(window);
        return ENOMEM;
    }
    int cause = mp_mapping_open(&window->mapping, place_of(windows, offset), descriptor, offset,
                                size, PROT_READ | PROT_WRITE);
    if (cause == 0)
        *added = window;
    else
        forget(windows, window);
    return cause;
}

int mp_window_open(struct mp_windows *windows, int descriptor, uint64_t offset, uint64_t size,
                   char **bytes)
{
    if (size == 0) {
        *bytes = place_of(windows, 0);
        return 0;
    }
    pthread_mutex_lock(&windows->lock);
    use_up_spare(windows, offset, size);
    struct window *window = find(windows, offset, size);
    bool is_new = !window;
    int cause = window ? 0 : add(windows, descriptor, offset, size, &window);
    if (window)
        window->holds++;
    *bytes = window ? window->mapping.bytes : NULL;
    pthread_mutex_unlock(&windows->lock);
    /* The pages are resident, and one call costs far less than a fault for each. */
    if (is_new && window && size > (uint64_t)sysconf(_SC_PAGESIZE))
        madvise(*bytes, (size_t)size, MADV_POPULATE_READ);
    return cause;
}

void mp_window_close(struct mp_windows *windows, uint64_t offset, uint64_t size,
                     struct mp_guard *guard)
{
    pthread_mutex_lock(&windows->lock);
    struct window *window = find(windows, offset, size);
    if (window && --window->holds == 0 && (guard || !keep_as_spare(windows, window))) {
        /* Anywhere else, the kernel would soon put something else in its place. */
        if (guard && window->mapping.bytes != place_of(windows, offset) &&
            mp_mapping_blank(&window->mapping))
            mp_guard_retire(guard, &window->mapping);
        else
            mp_mapping_close(&window->mapping);
        forget(windows, window);
    }
    pthread_mutex_unlock(&windows->lock);
}
