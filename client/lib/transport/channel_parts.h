/* What the channel's files share. All are called with the lock held, and some let go of it. */
#pragma once

#include "client/lib/transport/channel.h"

enum {
    /* Calls count from 1. Nobody waits for the reply to a `cancel`. */
    MP_CANCEL_ID = 0
};

static inline bool mp_caller_is_over(const struct mp_caller *caller)
{
    return caller->answered || caller->failure.code != MP_OK;
}

/* channel_wake.c */

/* Tells a caller's thread or event loop that its call is over. */
void mp_caller_wake(struct mp_caller *caller);
void mp_caller_fail(struct mp_caller *caller, const struct mp_error *failure);
/* A pollable call's descriptor follows the socket while the stream is up, and otherwise ticks. */
void mp_caller_watch(const struct mp_channel *channel, const struct mp_caller *caller);
void mp_caller_unwatch(const struct mp_channel *channel, const struct mp_caller *caller);
void mp_channel_pass_on_reading(struct mp_channel *channel);

/* channel_read.c */

/* Takes the reader's role, which must be free, for one read. Tells whether any bytes came. */
bool mp_channel_read_once(struct mp_channel *channel, enum mp_receiving how);
void mp_channel_read_arrived(struct mp_channel *channel);

/* channel_send.c */

/* Sends the requests and cancels that are due, unless another thread is at it. */
void mp_channel_flush(struct mp_channel *channel);

/* channel_resume.c */

void mp_channel_end(struct mp_channel *channel, const struct mp_error *failure);
/* For the reader, when the socket gives no more. */
void mp_channel_break(struct mp_channel *channel, const struct mp_error *cause);
/* For the reader, with the daemon's first message on a new stream. */
void mp_channel_take_greeting(struct mp_channel *channel, const struct mp_call *greeting);
/* Starts the clock of a call that has to wait for a stream. */
void mp_caller_stall(struct mp_caller *caller);
/* Does what can be done about an outage without waiting. */
void mp_channel_mend(struct mp_channel *channel);
/* Takes the reader's role, which must be free, until there may be more to mend. */
void mp_channel_sit_out(struct mp_channel *channel);
