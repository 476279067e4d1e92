/* The sender's role: from the callers to the socket. */
#include "client/lib/transport/channel_parts.h"

#include "client/lib/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* Without the lock. */
static void await_room_to_send(struct mp_channel *channel)
{
    struct pollfd socket = {.fd = channel->descriptors.socket, .events = POLLIN | POLLOUT};
    if (poll(&socket, 1, -1) > 0 && (socket.revents & POLLIN)) {
        pthread_mutex_lock(&channel->lock);
        mp_channel_read_arrived(channel);
        pthread_mutex_unlock(&channel->lock);
    }
}

/* A failure only shuts the socket. The reader finds that, after any replies that came before. */
static void send_whole(struct mp_channel *channel, const struct mp_writer *request)
{
    int socket = channel->descriptors.socket;
    mp_channel_pass_on_reading(channel);
    pthread_mutex_unlock(&channel->lock);
    for (size_t done = 0; done < request->size;) {
        ssize_t size =
            send(socket, request->bytes + done, request->size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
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

static void send_request(struct mp_channel *channel, struct mp_caller *caller)
{
    if (caller->delayed)
        mp_call_shorten_wait(caller->call);
    if (caller->call->wait_position)
        caller->sent_at = mp_now_ms();
    caller->sent = caller->sending = true;
    send_whole(channel, &caller->call->request);
    caller->sending = false;
    if (mp_caller_is_over(caller))
        pthread_cond_signal(&caller->wake);
}

static void send_cancel(struct mp_channel *channel, struct mp_caller *caller)
{
    MP_AUTO_CALL struct mp_call cancel = {0};
    mp_call_begin(&cancel, MP_CANCEL_ID, "cancel");
    mp_put_number(mp_param(&cancel, "id"), caller->call->id);
    caller->cancelled = true;
    if (!cancel.request.failed)
        send_whole(channel, &cancel.request);
}

static bool wants_cancel(const struct mp_channel *channel, const struct mp_caller *caller)
{
    return !caller->cancelled && caller->call->cancellable &&
           (caller->unwanted || caller->call->earlier_cancellations != channel->cancellations);
}

static struct mp_caller *next_due(const struct mp_channel *channel)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        if (!mp_caller_is_over(caller) && (!caller->sent || wants_cancel(channel, caller)))
            return caller;
    return NULL;
}

/* Never waits for another sender, who may be stuck until this thread reads its reply. */
void mp_channel_flush(struct mp_channel *channel)
{
    if (channel->has_sender)
        return;
    channel->has_sender = true;
    for (struct mp_caller *caller; channel->state == MP_STREAM_UP && (caller = next_due(channel));)
        (caller->sent ? send_cancel : send_request)(channel, caller);
    channel->has_sender = false;
}
