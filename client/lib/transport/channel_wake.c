/* Waking those who wait on a channel: threads, and event loops that poll a descriptor. */
#include "client/lib/transport/channel_parts.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

enum {
    TICK_NS = 20 * 1000 * 1000
};

void mp_caller_wake(struct mp_caller *caller)
{
    if (caller->call->polled)
        eventfd_write(caller->call->polled->bell, 1);
    pthread_cond_signal(&caller->wake);
}

void mp_caller_fail(struct mp_caller *caller, const struct mp_error *failure)
{
    if (mp_caller_is_over(caller))
        return;
    caller->failure = *failure;
    mp_caller_wake(caller);
}

/* 0 stops the timer, and silences it. */
static void tick_every(int timer, long nanoseconds)
{
    struct timespec period = {.tv_nsec = nanoseconds};
    timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
}

void mp_caller_unwatch(const struct mp_channel *channel, const struct mp_caller *caller)
{
    const struct mp_descriptors *polled = caller->call->polled;
    if (!polled)
        return;
    epoll_ctl(polled->poller, EPOLL_CTL_DEL, channel->descriptors.socket, NULL);
    tick_every(polled->timer, 0);
}

void mp_caller_watch(const struct mp_channel *channel, const struct mp_caller *caller)
{
    const struct mp_descriptors *polled = caller->call->polled;
    if (!polled)
        return;
    mp_caller_unwatch(channel, caller);
    if (channel->state != MP_STREAM_UP ||
        epoll_ctl(polled->poller, EPOLL_CTL_ADD, channel->descriptors.socket,
                  &(struct epoll_event){.events = EPOLLIN}) < 0)
        tick_every(polled->timer, TICK_NS);
}

/* One who is sending or in a callback cannot read, and looks for the role by itself afterwards. */
void mp_channel_pass_on_reading(struct mp_channel *channel)
{
    if (channel->has_reader)
        return;
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link)) {
        if (caller->listening && !mp_caller_is_over(caller)) {
            pthread_cond_signal(&caller->wake);
            return;
        }
    }
}
