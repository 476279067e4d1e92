/*
 * Lets many threads make calls on one socket, with no thread of its own. One of the callers that
 * wait is the reader: it hands out replies until its own arrives, and then passes the role on.
 *
 * A daemon may stop reading until its replies are read, and a pollable call has nobody waiting to
 * read its reply. That cannot deadlock a large send: a sender holds neither `lock` nor the role
 * while it waits, and reads for the others whenever the socket is full and the role is free.
 */
#pragma once

#include "client/lib/call.h"

#include <pthread.h>
#include <stdatomic.h>

/* A call from its sending until its reply is collected. It does not move meanwhile. */
struct mp_caller {
    struct mp_call *call;
    bool sent, unwanted, cancelled, answered;
    bool listening; /* a thread will take the reader's role if woken */
    bool has_progress;
    struct mp_progress progress;
    pthread_cond_t wake;
    TAILQ_ENTRY(mp_caller) link;
};

struct mp_channel {
    struct mp_descriptors descriptors;
    atomic_uint_least64_t last_id, cancellations;
    /*
     * While above 0, reads can take in tethers. Raise it before the call that precedes `tether`,
     * whose reply ends any plain read that was already blocked.
     */
    atomic_uint tethers_expected;
    pthread_mutex_t send_lock;
    struct mp_inbox inbox; /* the reader's */

    pthread_mutex_t lock; /* guards the rest */
    TAILQ_HEAD(, mp_caller) callers;
    unsigned in_flight;
    pthread_cond_t has_room;
    bool has_reader;
    struct mp_error failure; /* MP_OK until the stream ends, and then every call's answer */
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
/* Reads what has arrived, and tells whether collecting would return at once. */
bool mp_channel_poll(struct mp_channel *channel, struct mp_caller *caller);
/* As mp_channel_cancel, for this call alone. */
void mp_channel_withdraw(struct mp_channel *channel, struct mp_caller *caller);
bool mp_channel_collect(struct mp_channel *channel, struct mp_caller *caller,
                        struct mp_error *error);
