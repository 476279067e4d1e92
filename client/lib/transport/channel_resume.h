/*
 * Outages: a broken stream is dialled again and greeted, and then the unanswered calls are due once
 * more. No step blocks, so a thread that waits and an event loop that polls can both drive it.
 */
#pragma once

#include "client/lib/transport/channel_state.h"

void mp_channel_end(struct mp_channel *channel, const struct mp_error *failure);
/* For the reader, when the socket gives no more. */
void mp_channel_break(struct mp_channel *channel, const struct mp_error *cause);
/* For the reader, with the daemon's first message on a new stream. */
void mp_channel_take_greeting(struct mp_channel *channel, const struct mp_call *greeting);
/* Starts the clock of a call that has to wait for a stream. */
void mp_call_stall(const struct mp_channel *channel, struct mp_call *call);
/* Ends the stream, since an answer is later than the channel's limit. */
void mp_channel_end_late(struct mp_channel *channel);
/* Does what can be done about an outage without waiting. */
void mp_channel_mend(struct mp_channel *channel);
/* Takes the reader's role, which must be free, until there may be more to mend. */
void mp_channel_sit_out(struct mp_channel *channel);
