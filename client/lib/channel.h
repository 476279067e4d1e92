/*
 * Lets many threads make calls on one socket, with no thread of its own. One of the callers that
 * wait is the reader: it hands out replies until its own arrives, and then passes the role on.
 *
 * A daemon may stop reading until its replies are read. That cannot deadlock a large send: a sender
 * holds neither `lock` nor the role, and every request sent before has a caller who will read.
 */
#pragma once

#include "client/lib/call.h"

#include <pthread.h>
#include <stdatomic.h>

struct mp_channel {
    struct mp_descriptors descriptors;
    atomic_uint_least64_t last_id, cancellations;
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
