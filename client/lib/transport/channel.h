/*
 * Lets many threads make calls on one socket, with no thread of its own. One of the callers that
 * wait is the reader: it hands out replies until its own arrives, and then passes the role on.
 *
 * A daemon may stop reading until its replies are read, and a pollable call has nobody waiting to
 * read its reply. That cannot deadlock a large send: a sender holds neither `lock` nor the role
 * while it waits, and reads for the others whenever the socket is full and the role is free.
 *
 * Sending is a role too. Whoever has it sends every request that is due, oldest first, so after a
 * reconnect the repeats reach the daemon while it still remembers their `seq`.
 */
#pragma once

#include "client/lib/transport/call.h"
#include "client/lib/transport/dial.h"

#include <pthread.h>
#include <stdatomic.h>

/* A call from its sending until its reply is collected. It does not move meanwhile. */
struct mp_caller {
    struct mp_call *call;
    bool sent, cancelled; /* on the present stream */
    bool sending;         /* a thread is using the request's bytes */
    bool unwanted, answered;
    bool delayed;            /* it has met an outage */
    uint64_t sent_at;        /* kept only for a wait */
    uint64_t gives_up_at;    /* during an outage */
    struct mp_error failure; /* MP_OK unless it was given up */
    bool listening;          /* a thread will take the reader's role if woken */
    bool has_progress;
    struct mp_progress progress;
    pthread_cond_t wake;
    TAILQ_ENTRY(mp_caller) link;
};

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
    struct mp_descriptors descriptors;
    atomic_uint_least64_t last_id, cancellations;
    /*
     * While above 0, reads can take in tethers. Raise it before the call that precedes `tether`,
     * whose reply ends any plain read that was already blocked.
     */
    atomic_uint tethers_expected;
    atomic_bool opened;    /* `token` is set */
    struct mp_inbox inbox; /* the reader's */

    pthread_mutex_t lock; /* guards the rest */
    TAILQ_HEAD(, mp_caller) callers;
    unsigned in_flight;
    pthread_cond_t has_room;
    bool has_reader, has_sender;
    enum mp_stream_state state;
    struct mp_outage outage;
    char token[MP_KEY_SIZE];
    struct mp_error failure; /* every call's answer, once the stream has ended */
};

/* The caller then puts a connected socket in `descriptors`. */
bool mp_channel_init(struct mp_channel *channel, struct mp_error *error);
void mp_channel_clear(struct mp_channel *channel);

/* Fails in a forked child, where the locks may belong to threads that do not exist. */
bool mp_channel_check_process(const struct mp_channel *channel, struct mp_error *error);
/* Starts a request in an empty call. */
void mp_channel_begin(struct mp_channel *channel, struct mp_call *call, const char *method);
/* Sends the request and blocks for its reply. False if that is an error, or never comes. */
bool mp_channel_call(struct mp_channel *channel, struct mp_call *call, struct mp_error *error);
/* Asks the daemon to cut short the cancellable calls that have begun. */
void mp_channel_cancel(struct mp_channel *channel);

/* mp_channel_call in steps. A call that was sent must be collected, except in a forked child. */
bool mp_channel_send(struct mp_channel *channel, struct mp_caller *caller, struct mp_call *call,
                     struct mp_error *error);
/* Reads what has arrived, goes on with any reconnecting, and tells whether collecting would return
 * at once. */
bool mp_channel_poll(struct mp_channel *channel, struct mp_caller *caller);
/* As mp_channel_cancel, for this call alone. */
void mp_channel_withdraw(struct mp_channel *channel, struct mp_caller *caller);
bool mp_channel_collect(struct mp_channel *channel, struct mp_caller *caller,
                        struct mp_error *error);
