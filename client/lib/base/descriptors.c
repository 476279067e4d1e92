#include "client/lib/base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* Global, since atfork handlers take no argument. */
static struct {
    pthread_once_t once;
    bool handlers_installed;
    pthread_mutex_t lock;
    int cancel_state; /* what the lock's holder had before */
    unsigned fork_depth;
    LIST_HEAD(, mp_descriptor) open;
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

int mp_descriptor_disown(struct mp_descriptor *descriptor)
{
    LIST_REMOVE(descriptor, link);
    descriptor->is_open = false;
    return descriptor->number;
}

/* Where a standard stream is closed, what the program prints would land in the arena. */
static int above_standard_streams(int number)
{
    if (number < 0 || number > STDERR_FILENO)
        return number;
    int higher = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), cause = errno;
    close(number);
    errno = cause;
    return higher;
}

bool mp_descriptor_own(struct mp_descriptor *descriptor, int number)
{
    if (descriptor->is_open)
        close(mp_descriptor_disown(descriptor));
    number = above_standard_streams(number);
    if (number < 0)
        return false;
    *descriptor = (struct mp_descriptor){.is_open = true, .number = number};
    LIST_INSERT_HEAD(&registry.open, descriptor, link);
    return true;
}

void mp_descriptor_move(struct mp_descriptor *from, struct mp_descriptor *to)
{
    if (!from->is_open)
        return;
    mp_hold_off_forks();
    if (to)
        mp_descriptor_own(to, mp_descriptor_disown(from));
    else
        close(mp_descriptor_disown(from));
    mp_allow_forks();
}

void mp_descriptor_close(struct mp_descriptor *descriptor)
{
    mp_descriptor_move(descriptor, NULL);
}

static void close_all_in_child(void)
{
    /* A child forked during install_handlers runs it again, and must not get them twice. */
    registry.handlers_installed = true;
    registry.fork_depth++;
    while (!LIST_EMPTY(&registry.open))
        close(mp_descriptor_disown(LIST_FIRST(&registry.open)));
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

bool mp_watch_forks(struct mp_error *error)
{
    pthread_once(&registry.once, install_handlers);
    return registry.handlers_installed || mp_fail_allocation(error);
}

unsigned mp_fork_depth(void)
{
    return registry.fork_depth;
}
