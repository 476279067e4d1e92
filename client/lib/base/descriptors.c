#include "client/lib/base/descriptors.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* The library's only global state: atfork handlers take no argument. */
static struct {
    pthread_once_t once;
    bool handlers_installed;
    pthread_mutex_t lock;
    int cancel_state; /* what the lock's holder had before */
    LIST_HEAD(, mp_descriptors) all;
    LIST_HEAD(, mp_addresses) fenced;
} registry = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

/* A thread cancelled in `close` or `recvmsg` would keep the lock, and stop every later fork. */
void mp_hold_off_forks(void)
{
    pthread_mutex_lock(&registry.lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &registry.cancel_state);
}

void mp_allow_forks(void)
{
    int cancel_state = registry.cancel_state;
    pthread_mutex_unlock(&registry.lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void close_one(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

void mp_move_descriptor(int *from, int *to)
{
    close_one(to ? to : from);
    if (to)
        *to = *from;
    *from = -1;
}

static void close_and_forget(struct mp_descriptors *descriptors)
{
    close_one(&descriptors->poller);
    close_one(&descriptors->bell);
    close_one(&descriptors->timer);
    close_one(&descriptors->head_tether);
    close_one(&descriptors->tail_tether);
    close_one(&descriptors->lifeline);
    close_one(&descriptors->arena);
    close_one(&descriptors->socket);
    LIST_REMOVE(descriptors, link);
}

static void close_all_in_child(void)
{
    /* A child forked during install_handlers runs it again, and must not get them twice. */
    registry.handlers_installed = true;
    while (!LIST_EMPTY(&registry.all)) {
        struct mp_descriptors *descriptors = LIST_FIRST(&registry.all);
        descriptors->forked = true;
        close_and_forget(descriptors);
    }
    /* This fails where the mapping was inherited after all, as a published region's is. */
    for (struct mp_addresses *at = LIST_FIRST(&registry.fenced); at; at = LIST_NEXT(at, link))
        (void)mmap(at->start, at->size, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    mp_allow_forks();
}

void mp_fence_in_children(struct mp_addresses *addresses)
{
    LIST_INSERT_HEAD(&registry.fenced, addresses, link);
}

static void install_handlers(void)
{
    if (!registry.handlers_installed)
        registry.handlers_installed =
            pthread_atfork(mp_hold_off_forks, mp_allow_forks, close_all_in_child) == 0;
}

bool mp_descriptors_init(struct mp_descriptors *descriptors, struct mp_error *error)
{
    pthread_once(&registry.once, install_handlers);
    if (!registry.handlers_installed)
        return mp_fail_allocation(error);
    *descriptors = (struct mp_descriptors){.socket = -1,
                                           .arena = -1,
                                           .lifeline = -1,
                                           .head_tether = -1,
                                           .tail_tether = -1,
                                           .poller = -1,
                                           .bell = -1,
                                           .timer = -1};
    mp_hold_off_forks();
    LIST_INSERT_HEAD(&registry.all, descriptors, link);
    mp_allow_forks();
    return true;
}

void mp_descriptors_close(struct mp_descriptors *descriptors)
{
    if (descriptors->forked)
        return;
    mp_hold_off_forks();
    close_and_forget(descriptors);
    mp_allow_forks();
}
