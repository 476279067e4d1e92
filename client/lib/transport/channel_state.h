/*
 * What a channel's reader, sender and outages share. Their functions, and these, are called with
 * the lock held, and some let go of it.
 */
#pragma once

#include "client/lib/transport/call.h"

#include <stdatomic.h>
#include <sys/un.h>

/* Calls count from 1. Nobody waits for the reply to a `cancel`. */
#define MP_CANCEL_ID 0

enum mp_stream_state {
    MP_STREAM_UP,
    MP_STREAM_DOWN,     /* broken, and to be dialled again */
    MP_STREAM_GREETING, /* dialled again; calls wait for the daemon's first reply */
    MP_STREAM_ENDED     /* for good */
};

struct mp_outage {
    uint64_t next_dial_at, pause_ms;
    uint64_t greeting_id;
    unsigned cut_greetings;
};

struct mp_channel {
    struct sockaddr_un address; /* all zero for a private daemon */
    struct mp_descriptor socket, lifeline;
    unsigned fork_depth; /* of the process that connected */
    unsigned limit_ms;   /* the stream ends when an answer is this late, unless it is 0 */
    atomic_uint_least64_t last_id, cancellations;
    /*
     * While above 0, reads can take in tethers. Raise it before the call that precedes `tether`,
     * whose reply ends any plain read that was already blocked.
     */
    atomic_uint tethers_expected;
    bool skips_hello;      /* which a daemon does not answer past the limit of connections */
    atomic_bool opened;    /* `token` is set, and `lifeline` if it arrived */
    struct mp_inbox inbox; /* the reader's */

    pthread_mutex_t lock;        /* guards the rest */
    TAILQ_HEAD(, mp_call) calls; /* sent, and not yet collected */
    unsigned in_flight;
    pthread_cond_t has_room;
    bool has_reader, has_sender;
    enum mp_stream_state state;
    struct mp_outage outage;
    char token[MP_KEY_SIZE];
    struct mp_error failure; /* every call's answer, once the stream has ended */
};

#define MP_FOR_CALLS(call, channel)                                      \
    for (struct mp_call * (call) = TAILQ_FIRST(&(channel)->calls); call; \
         (call) = TAILQ_NEXT(call, link))

static inline bool mp_call_is_over(const struct mp_call *call)
{
    return call->answered || call->failure.code != MP_OK;
}

/* Starts an empty call. This one needs no lock. */
void mp_channel_begin(struct mp_channel *channel, struct mp_call *call, const char *method);
/* Tells a caller's thread or event loop that its call is over. */
void mp_call_wake(struct mp_call *call);
void mp_call_fail(struct mp_call *call, const struct mp_error *failure);
/* Has the call's poller, if any, follow the stream's present state. */
void mp_call_watch(const struct mp_channel *channel, const struct mp_call *call);
void mp_channel_pass_on_reading(struct mp_channel *channel);
