#include "client/lib/connection/guard.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct range {
    char *bytes;
    size_t size, holds;
};

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

struct mp_guard *mp_guard_new(void)
{
    struct mp_guard *guard = malloc(sizeof *guard);
    if (guard)
        *guard = (struct mp_guard){.lock = PTHREAD_MUTEX_INITIALIZER};
    return guard;
}

void mp_guard_free(struct mp_guard *guard)
{
    if (!guard)
        return;
    for (size_t i = 0; i < MP_RETIRED_MAPPINGS; i++)
        mp_mapping_close(&guard->retired[i]);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}

static struct range *find(const struct mp_guard *guard, char *bytes)
{
    struct range **node = tfind(&(struct range){.bytes = bytes}, &guard->held, compare_ranges);
    return node ? *node : NULL;
}

static void forget(struct mp_guard *guard, struct range *range)
{
    tdelete(range, &guard->held, compare_ranges);
    free(range);
}

static bool add(struct mp_guard *guard, char *bytes, size_t size, struct mp_error *error)
{
    struct range *range = malloc(sizeof *range);
    if (range)
        *range = (struct range){bytes, size, .holds = 1};
    if (!range || !tsearch(range, &guard->held, compare_ranges)) {
        free(range);
        return mp_fail_allocation(error);
    }
    if (mprotect(bytes, size, PROT_READ | PROT_WRITE) == 0)
        return true;
    int cause = errno;
    forget(guard, range);
    return mp_fail(error, MP_NO_MEMORY,
                   "guard mode cannot open up the region: %s; check vm.max_map_count",
                   strerror(cause));
}

bool mp_guard_expose(struct mp_guard *guard, char *bytes, size_t size, struct mp_error *error)
{
    pthread_mutex_lock(&guard->lock);
    struct range *range = find(guard, bytes);
    if (range)
        range->holds++;
    bool exposed = range || add(guard, bytes, size, error);
    pthread_mutex_unlock(&guard->lock);
    return exposed;
}

void mp_guard_hide(struct mp_guard *guard, char *bytes)
{
    pthread_mutex_lock(&guard->lock);
    struct range *range = find(guard, bytes);
    if (range && --range->holds == 0) {
        mprotect(bytes, range->size, PROT_NONE);
        forget(guard, range);
    }
    pthread_mutex_unlock(&guard->lock);
}

void mp_guard_retire(struct mp_guard *guard, const struct mp_mapping *mapping)
{
    pthread_mutex_lock(&guard->lock);
    struct mp_mapping *oldest = &guard->retired[guard->retirements++ % MP_RETIRED_MAPPINGS];
    mp_mapping_close(oldest);
    *oldest = *mapping;
    pthread_mutex_unlock(&guard->lock);
}
