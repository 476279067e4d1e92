/* The reader's role: from the socket to the callers. */
#include "client/lib/transport/channel_parts.h"

static struct mp_caller *find_unanswered(const struct mp_channel *channel, uint64_t id)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        if (caller->call->id == id && !mp_caller_is_over(caller))
            return caller;
    return NULL;
}

/* Notifications that nobody asked for are passed over. */
static void deliver_notification(struct mp_channel *channel, const struct mp_message *message)
{
    struct mp_progress progress;
    struct mp_caller *caller =
        mp_message_progress(message, &progress) ? find_unanswered(channel, progress.id) : NULL;
    if (caller && caller->call->on_progress) {
        caller->progress = progress;
        caller->has_progress = true;
        pthread_cond_signal(&caller->wake);
    }
}

/* The stream may break before the caller of `open` runs again, so the reader takes the token. */
static void keep_token(struct mp_channel *channel, const struct mp_call *call)
{
    struct mp_error ignored;
    msgpack_object_str token;
    const struct mp_field fields[] = {{"token", MP_TEXT, &token, MP_REQUIRED}, {0}};
    channel->opened =
        mp_call_read(call, fields, &ignored) && mp_read_key(token, channel->token, &ignored);
}

static void answer(struct mp_channel *channel, struct mp_caller *caller, struct mp_message *message)
{
    caller->call->reply = *message;
    *message = (struct mp_message){0};
    if (caller->call->opens)
        keep_token(channel, caller->call);
    caller->answered = true;
    mp_caller_wake(caller);
}

/* Moves a message to its caller. */
static bool deliver(struct mp_channel *channel, struct mp_message *message, struct mp_error *error)
{
    uint64_t id;
    bool is_reply = mp_message_reply_id(message, &id);
    struct mp_caller *caller = is_reply ? find_unanswered(channel, id) : NULL;
    mp_inbox_pass_tether(&channel->inbox, &channel->descriptors,
                         caller ? caller->call->tether : NULL);
    if (mp_message_is_notification(message))
        deliver_notification(channel, message);
    else if (!is_reply)
        return mp_fail_reply(error, "it is not MessagePack-RPC");
    else if (channel->state == MP_STREAM_GREETING && id == channel->outage.greeting_id)
        mp_channel_take_greeting(channel, &(struct mp_call){.reply = *message});
    else if (caller)
        answer(channel, caller, message);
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

bool mp_channel_read_once(struct mp_channel *channel, enum mp_receiving how)
{
    struct mp_error failure;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    size_t before = channel->inbox.size;
    bool filled = mp_inbox_fill(&channel->inbox, &channel->descriptors, how, &failure);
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

static bool has_stream(const struct mp_channel *channel)
{
    return channel->state == MP_STREAM_UP || channel->state == MP_STREAM_GREETING;
}

void mp_channel_read_arrived(struct mp_channel *channel)
{
    if (channel->has_reader)
        return;
    while (has_stream(channel) && mp_channel_read_once(channel, MP_RECEIVE_NOW))
        continue;
    mp_channel_pass_on_reading(channel);
}
