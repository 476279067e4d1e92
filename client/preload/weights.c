#include "client/preload/weights.h"

#include "client/preload/library.h"
#include "client/preload/storage.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

struct weights {
    void *buffer;
    struct storage storage;
    bool is_used;
    memplan_share *share;
    LIST_ENTRY(weights) link;
};

/* The lock is not held while sharing, so that other models go on computing. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, weights) all;
static atomic_size_t unused_count;
static atomic_bool has_weights, has_shared, has_explained;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void explain(const char *reason)
{
    if (!atomic_exchange(&has_explained, true))
        fprintf(stderr, "memplan: %s not shared: %s\n",
                has_shared ? "some weights are" : "the weights are", reason);
}

__attribute__((destructor)) static void explain_at_exit(void)
{
    if (has_weights && !has_shared)
        explain("they were never used, or this version of ggml is not recognised");
}

static struct weights *find(const void *buffer)
{
    struct weights *weights = LIST_FIRST(&all);
    while (weights && weights->buffer != buffer)
        weights = LIST_NEXT(weights, link);
    return weights;
}

static bool can_share_any(void)
{
    struct weights *weights = LIST_FIRST(&all);
    while (weights && weights->storage.obstacle)
        weights = LIST_NEXT(weights, link);
    return weights != NULL;
}

void weights_add(void *buffer, const void *code)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct storage storage = storage_of(buffer, code);
    /* Trial loads make hundreds of empty buffers. Two pages are sure to hold a whole one. */
    if (storage.size < 2 * (size_t)getpagesize())
        return;
    pthread_once(&once, watch_forks);
    take_lock();
    struct weights *weights = find(buffer) ? NULL : malloc(sizeof *weights);
    if (weights) {
        *weights = (struct weights){.buffer = buffer, .storage = storage};
        LIST_INSERT_HEAD(&all, weights, link);
        unused_count++;
        has_weights = true;
    }
    drop_lock();
}

static void share(struct weights *weights)
{
    const struct storage *storage = &weights->storage;
    char reason[REASON_SIZE];
    weights->share =
        library_share(storage->get_base(weights->buffer), storage->size, storage->kind, reason);
    if (weights->share)
        has_shared = true;
    else
        explain(reason);
}

void weights_use(void *buffer)
{
    if (unused_count == 0)
        return;
    take_lock();
    struct weights *weights = find(buffer);
    bool is_first_use = weights && !weights->is_used;
    bool is_hopeless = is_first_use && !can_share_any();
    if (is_first_use) {
        weights->is_used = true;
        unused_count--;
    }
    drop_lock();
    /* The caller is using the buffer, so nobody frees it now. */
    if (is_hopeless)
        explain(weights->storage.obstacle);
    else if (is_first_use && !weights->storage.obstacle)
        share(weights);
}

void weights_remove(void *buffer, bool keep_contents)
{
    if (!has_weights)
        return;
    take_lock();
    struct weights *weights = find(buffer);
    if (weights) {
        LIST_REMOVE(weights, link);
        unused_count -= !weights->is_used;
    }
    drop_lock();
    if (weights && weights->share)
        library_unshare(weights->share, keep_contents);
    free(weights);
}
