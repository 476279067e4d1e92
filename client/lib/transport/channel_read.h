/* The reader's role: from the socket to the callers. */
#pragma once

#include "client/lib/transport/channel_state.h"

/* Takes the role, which must be free, for one read that blocks. */
void mp_channel_await_bytes(struct mp_channel *channel);
/* Reads what there is, unless another thread has the role. */
void mp_channel_read_arrived(struct mp_channel *channel);
