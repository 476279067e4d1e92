/*
 * One descriptor by which an event loop waits for a call. With no thread of the library's to read
 * the socket, it is an epoll of the socket, a bell that is rung by whoever reads the reply, and a
 * timer that stands in for the socket during an outage.
 */
#pragma once

#include "client/lib/base/descriptors.h"

/* All zero is closed. */
struct mp_poller {
    struct mp_descriptor epoll, bell, timer;
};

/* Returns 0 or an errno. On failure too, it must be closed. */
int mp_poller_open(struct mp_poller *poller);
void mp_poller_close(struct mp_poller *poller);

/* Follows the socket if it is `usable`, and otherwise ticks. */
void mp_poller_watch(const struct mp_poller *poller, int socket, bool usable);
void mp_poller_unwatch(const struct mp_poller *poller, int socket);
void mp_poller_take_ticks(const struct mp_poller *poller);
void mp_poller_ring(const struct mp_poller *poller);
void mp_poller_silence(const struct mp_poller *poller);
