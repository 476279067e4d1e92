#include "client/lib/transport/channel_send.h"

#include "client/lib/base/clock.h"
#include "client/lib/transport/channel_read.h"
#include "client/lib/transport/channel_resume.h"
#include "proto/numbers.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* Without the lock. */
static void await_room_to_send(struct mp_channel *channel)
{
    struct pollfd socket = {.fd = mp_fd(&channel->socket), .events = POLLIN | POLLOUT};
    int ready = poll(&socket, 1, channel->limit_ms ? (int)channel->limit_ms : -1);
    pthread_mutex_lock(&channel->lock);
    if (ready == 0)
        mp_channel_end_late(channel);
    else if (socket.revents & POLLIN)
        mp_channel_read_arrived(channel);
    pthread_mutex_unlock(&channel->lock);
}

/* A failure only shuts the socket. The reader finds that, after any replies that came before. */
static void send_whole(struct mp_channel *channel, const struct mp_writer *outgoing)
{
    int socket = mp_fd(&channel->socket);
    mp_channel_pass_on_reading(channel);
    pthread_mutex_unlock(&channel->lock);
    for (size_t done = 0; done < outgoing->size;) {
        ssize_t size = send(socket, outgoing->bytes + done, outgoing->size - done,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (size >= 0) {
            done += (size_t)size;
        } else if (errno == EAGAIN) {
            await_room_to_send(channel);
        } else if (errno != EINTR) {
            shutdown(socket, SHUT_RDWR);
            break;
        }
    }
    pthread_mutex_lock(&channel->lock);
}

static void send_call(struct mp_channel *channel, struct mp_call *call)
{
    if (call->delayed)
        mp_call_shorten_wait(call);
    if (call->wait_position)
        call->sent_at = mp_now_ms();
    if (channel->limit_ms)
        call->late_at = larger(mp_now_ms(), call->wait_ends_at) + channel->limit_ms;
    call->sent = call->sending = true;
    send_whole(channel, &call->outgoing);
    call->sending = false;
    if (mp_call_is_over(call))
        pthread_cond_signal(&call->wake);
}

static void send_cancel(struct mp_channel *channel, struct mp_call *call)
{
    MP_AUTO_CALL struct mp_call cancel = {0};
    mp_call_begin(&cancel, MP_CANCEL_ID, "cancel");
    mp_put_number(mp_param(&cancel, "id"), call->id);
    call->cancelled = true;
    if (!cancel.outgoing.failed)
        send_whole(channel, &cancel.outgoing);
}

static bool wants_cancel(const struct mp_channel *channel, const struct mp_call *call)
{
    return !call->cancelled && call->cancellable &&
           (call->unwanted || call->earlier_cancellations != channel->cancellations);
}

static struct mp_call *next_due(const struct mp_channel *channel)
{
    MP_FOR_CALLS (call, channel)
        if (!mp_call_is_over(call) && (!call->sent || wants_cancel(channel, call)))
            return call;
    return NULL;
}

/* Never waits for another sender, who may be stuck until this thread reads its reply. */
void mp_channel_flush(struct mp_channel *channel)
{
    if (channel->has_sender)
        return;
    channel->has_sender = true;
    for (struct mp_call *call; channel->state == MP_STREAM_UP && (call = next_due(channel));)
        (call->sent ? send_cancel : send_call)(channel, call);
    channel->has_sender = false;
}
