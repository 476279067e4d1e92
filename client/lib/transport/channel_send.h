/* The sender's role: from the callers to the socket. */
#pragma once

#include "client/lib/transport/channel_state.h"

/* Sends the calls and cancels that are due, unless another thread is at it. */
void mp_channel_flush(struct mp_channel *channel);
