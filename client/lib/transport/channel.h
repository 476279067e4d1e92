/*
 * Lets many threads make calls on one socket, with no thread of its own. One of the callers that
 * wait is the reader: it hands out replies until its own arrives, and then passes the role on.
 *
 * A daemon may stop reading until its replies are read, and a pollable call has nobody waiting to
 * read its reply. That cannot deadlock a large send: a sender holds neither `lock` nor the role
 * while it waits, and reads for the others whenever the socket is full and the role is free.
 *
 * Sending is a role too. Whoever has it sends every call that is due, oldest first, so after a
 * reconnect the repeats reach the daemon while it still remembers their `seq`.
 */
#pragma once

#include "client/lib/transport/channel_state.h"

/* The caller then puts a connected socket in `socket`. */
void mp_channel_init(struct mp_channel *channel);
void mp_channel_clear(struct mp_channel *channel);

static inline bool mp_channel_is_inherited(const struct mp_channel *channel)
{
    return channel->fork_depth != mp_fork_depth();
}

/* Fails in a forked child, where the locks may belong to threads that do not exist. */
bool mp_channel_check_process(const struct mp_channel *channel, struct mp_error *error);
/* Sends the call and blocks for its reply. False if that is an error, or never comes. */
bool mp_channel_call(struct mp_channel *channel, struct mp_call *call, struct mp_error *error);
/* Asks the daemon to cut a cancellable call short. NULL stands for all that have begun. */
void mp_channel_cancel(struct mp_channel *channel, struct mp_call *call);

/* mp_channel_call in steps. A call that was sent must be collected, except in a forked child. */
bool mp_channel_send(struct mp_channel *channel, struct mp_call *call, struct mp_error *error);
/* Reads what has arrived, goes on with any reconnecting, and tells whether collecting would return
 * at once. */
bool mp_channel_poll(struct mp_channel *channel, struct mp_call *call);
bool mp_channel_collect(struct mp_channel *channel, struct mp_call *call, struct mp_error *error);
