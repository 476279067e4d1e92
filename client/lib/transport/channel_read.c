#include "client/lib/transport/channel_read.h"

#include "client/lib/base/clock.h"
#include "client/lib/transport/channel_resume.h"
#include "proto/numbers.h"

#include <poll.h>

static struct mp_call *find_unanswered(const struct mp_channel *channel, uint64_t id)
{
    MP_FOR_CALLS (call, channel)
        if (call->id == id && !mp_call_is_over(call))
            return call;
    return NULL;
}

/* Notifications that nobody asked for are passed over. */
static void deliver_notification(struct mp_channel *channel, const struct mp_message *message)
{
    struct mp_progress progress;
    struct mp_call *call =
        mp_message_progress(message, &progress) ? find_unanswered(channel, progress.id) : NULL;
    if (call && call->on_progress) {
        call->progress = progress;
        call->has_progress = true;
        pthread_cond_signal(&call->wake);
    }
}

/* The stream may break before the caller of `open` runs again, so the reader takes these. */
static void keep_token_and_lifeline(struct mp_channel *channel, struct mp_call *call)
{
    struct mp_error ignored;
    msgpack_object_str token;
    const struct mp_field fields[] = {{"token", MP_TEXT, &token, MP_REQUIRED}, {0}};
    channel->opened =
        mp_call_read(call, fields, &ignored) && mp_read_key(token, channel->token, &ignored);
    if (channel->opened)
        mp_descriptor_move(&call->attached[MP_ATTACHED_LIFELINE], &channel->lifeline);
}

static void answer(struct mp_channel *channel, struct mp_call *call, struct mp_message *message)
{
    call->reply = *message;
    *message = (struct mp_message){0};
    if (call->opens)
        keep_token_and_lifeline(channel, call);
    call->answered = true;
    mp_call_wake(call);
}

/* Moves a message to its call. */
static bool deliver(struct mp_channel *channel, struct mp_message *message, struct mp_error *error)
{
    uint64_t id;
    bool is_reply = mp_message_reply_id(message, &id);
    struct mp_call *call = is_reply ? find_unanswered(channel, id) : NULL;
    mp_inbox_pass_attached(&channel->inbox, call ? call->attached : NULL);
    if (mp_message_is_notification(message))
        deliver_notification(channel, message);
    else if (!is_reply)
        return mp_fail_reply(error, "it is not MessagePack-RPC");
    else if (channel->state == MP_STREAM_GREETING && id == channel->outage.greeting_id)
        mp_channel_take_greeting(channel, &(struct mp_call){.reply = *message});
    else if (call)
        answer(channel, call, message);
    else if (id != MP_CANCEL_ID)
        return mp_fail_reply(error, "it answers no request");
    return true;
}

/* Without the lock. It leaves no whole message behind, which no poll would notice. */
static bool deliver_all(struct mp_channel *channel, struct mp_error *error)
{
    for (;;) {
        struct mp_message message;
        if (!mp_inbox_take(&channel->inbox, &message, error))
            return false;
        if (!message.bytes)
            return true;
        pthread_mutex_lock(&channel->lock);
        bool delivered = deliver(channel, &message, error);
        pthread_mutex_unlock(&channel->lock);
        mp_message_clear(&message);
        if (!delivered)
            return false;
    }
}

/* Tells whether any bytes came. */
static bool read_once(struct mp_channel *channel, enum mp_receiving how)
{
    struct mp_error failure;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    size_t before = channel->inbox.size;
    bool filled = mp_inbox_fill(&channel->inbox, mp_fd(&channel->socket), how, &failure);
    bool arrived = channel->inbox.size > before;
    bool healthy = filled && deliver_all(channel, &failure);
    pthread_mutex_lock(&channel->lock);
    channel->has_reader = false;
    if (!filled && failure.code == MP_UNAVAILABLE)
        mp_channel_break(channel, &failure);
    else if (!healthy)
        mp_channel_end(channel, &failure);
    return arrived;
}

/* A call that is sent meanwhile has the whole limit ahead of it, so no pause is longer than that.
 */
static bool await_within_limit(struct mp_channel *channel)
{
    uint64_t late_at = UINT64_MAX, now = mp_now_ms();
    MP_FOR_CALLS (call, channel)
        if (call->sent && !mp_call_is_over(call))
            late_at = smaller(late_at, call->late_at);
    struct pollfd socket = {.fd = mp_fd(&channel->socket), .events = POLLIN};
    int pause_ms = late_at > now ? (int)smaller(late_at - now, channel->limit_ms) : 0;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    int ready = poll(&socket, 1, pause_ms);
    pthread_mutex_lock(&channel->lock);
    channel->has_reader = false;
    if (ready == 0 && pause_ms == 0)
        mp_channel_end_late(channel);
    return ready > 0;
}

void mp_channel_await_bytes(struct mp_channel *channel)
{
    if (channel->limit_ms && !await_within_limit(channel))
        return;
    bool plain = channel->opened && !channel->tethers_expected;
    read_once(channel, plain ? MP_RECEIVE_PLAIN : MP_RECEIVE_ALL);
}

void mp_channel_read_arrived(struct mp_channel *channel)
{
    if (channel->has_reader)
        return;
    while ((channel->state == MP_STREAM_UP || channel->state == MP_STREAM_GREETING) &&
           read_once(channel, MP_RECEIVE_NOW))
        continue;
    mp_channel_pass_on_reading(channel);
}
