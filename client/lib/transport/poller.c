#include "client/lib/transport/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    TICK_NS = 20 * 1000 * 1000
};

static bool add(const struct mp_poller *poller, int descriptor)
{
    struct epoll_event readable = {.events = EPOLLIN};
    return epoll_ctl(mp_fd(&poller->epoll), EPOLL_CTL_ADD, descriptor, &readable) == 0;
}

int mp_poller_open(struct mp_poller *poller)
{
    mp_hold_off_forks();
    bool made = mp_descriptor_own(&poller->epoll, epoll_create1(EPOLL_CLOEXEC)) &&
                mp_descriptor_own(&poller->bell, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) &&
                mp_descriptor_own(&poller->timer,
                                  timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) &&
                add(poller, mp_fd(&poller->bell)) && add(poller, mp_fd(&poller->timer));
    int cause = made ? 0 : errno;
    mp_allow_forks();
    return cause;
}

void mp_poller_close(struct mp_poller *poller)
{
    mp_descriptor_close(&poller->epoll);
    mp_descriptor_close(&poller->bell);
    mp_descriptor_close(&poller->timer);
}

/* 0 stops the timer, and silences it. */
static void tick_every(const struct mp_poller *poller, long nanoseconds)
{
    struct timespec period = {.tv_nsec = nanoseconds};
    timerfd_settime(mp_fd(&poller->timer), 0, &(struct itimerspec){period, period}, NULL);
}

void mp_poller_unwatch(const struct mp_poller *poller, int socket)
{
    epoll_ctl(mp_fd(&poller->epoll), EPOLL_CTL_DEL, socket, NULL);
    tick_every(poller, 0);
}

void mp_poller_watch(const struct mp_poller *poller, int socket, bool usable)
{
    mp_poller_unwatch(poller, socket);
    if (!usable || !add(poller, socket))
        tick_every(poller, TICK_NS);
}

void mp_poller_take_ticks(const struct mp_poller *poller)
{
    uint64_t ticks;
    (void)!read(mp_fd(&poller->timer), &ticks, sizeof ticks);
}

void mp_poller_ring(const struct mp_poller *poller)
{
    eventfd_write(mp_fd(&poller->bell), 1);
}

void mp_poller_silence(const struct mp_poller *poller)
{
    eventfd_read(mp_fd(&poller->bell), &(eventfd_t){0});
}
