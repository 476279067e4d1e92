#include "client/lib/transport/channel_state.h"

void mp_channel_begin(struct mp_channel *channel, struct mp_call *call, const char *method)
{
    mp_call_begin(call, atomic_fetch_add(&channel->last_id, 1) + 1, method);
    call->earlier_cancellations = channel->cancellations;
}

void mp_call_wake(struct mp_call *call)
{
    if (call->poller)
        mp_poller_ring(call->poller);
    pthread_cond_signal(&call->wake);
}

void mp_call_fail(struct mp_call *call, const struct mp_error *failure)
{
    if (mp_call_is_over(call))
        return;
    call->failure = *failure;
    mp_call_wake(call);
}

void mp_call_watch(const struct mp_channel *channel, const struct mp_call *call)
{
    if (call->poller)
        mp_poller_watch(call->poller, mp_fd(&channel->socket), channel->state == MP_STREAM_UP);
}

/* One who is sending or in a callback cannot read, and looks for the role by itself afterwards. */
void mp_channel_pass_on_reading(struct mp_channel *channel)
{
    if (channel->has_reader)
        return;
    MP_FOR_CALLS (call, channel) {
        if (call->listening && !mp_call_is_over(call)) {
            pthread_cond_signal(&call->wake);
            return;
        }
    }
}
