#include "client/lib/transport/channel.h"

#include "client/lib/transport/channel_read.h"
#include "client/lib/transport/channel_resume.h"
#include "client/lib/transport/channel_send.h"

#include <sys/socket.h>

enum {
    /* One below the number at which the daemon stops reading, so that a `cancel` gets through. */
    MAX_CALLS = MP_MAX_IN_FLIGHT - 1
};

void mp_channel_init(struct mp_channel *channel)
{
    *channel = (struct mp_channel){.fork_depth = mp_fork_depth(),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .has_room = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&channel->calls);
}

void mp_channel_clear(struct mp_channel *channel)
{
    if (!mp_channel_is_inherited(channel)) {
        /* Closing would not end the stream while a child that skipped the handlers has a copy. */
        if (channel->socket.is_open)
            shutdown(mp_fd(&channel->socket), SHUT_RDWR);
        pthread_cond_destroy(&channel->has_room);
        pthread_mutex_destroy(&channel->lock);
    }
    mp_inbox_clear(&channel->inbox);
    mp_descriptor_close(&channel->lifeline);
    mp_descriptor_close(&channel->socket);
}

bool mp_channel_check_process(const struct mp_channel *channel, struct mp_error *error)
{
    return !mp_channel_is_inherited(channel) ||
           mp_fail(error, MP_UNAVAILABLE,
                   "the connection belongs to the parent process; connect anew after a fork");
}

/* The functions from here to `lock` are called with the lock held. */

static void enter(struct mp_channel *channel, struct mp_call *call)
{
    while (channel->in_flight == MAX_CALLS)
        pthread_cond_wait(&channel->has_room, &channel->lock);
    channel->in_flight++;
    TAILQ_INSERT_TAIL(&channel->calls, call, link);
    if (channel->state == MP_STREAM_ENDED)
        mp_call_fail(call, &channel->failure);
    else if (channel->state != MP_STREAM_UP)
        mp_call_stall(channel, call);
    mp_call_watch(channel, call);
}

static void report_progress(struct mp_channel *channel, struct mp_call *call)
{
    struct mp_progress progress = call->progress;
    call->has_progress = call->listening = false;
    mp_channel_pass_on_reading(channel);
    pthread_mutex_unlock(&channel->lock);
    call->on_progress(call->progress_context, progress.peak, progress.bound, progress.elapsed_ms);
    pthread_mutex_lock(&channel->lock);
    call->listening = true;
}

static void mend_and_flush(struct mp_channel *channel, struct mp_call *call)
{
    call->listening = false;
    if (channel->state == MP_STREAM_GREETING)
        mp_channel_read_arrived(channel);
    mp_channel_mend(channel);
    mp_channel_flush(channel);
}

/* With the reader's role free. */
static void await_outage(struct mp_channel *channel, struct mp_call *call)
{
    mend_and_flush(channel, call);
    if (channel->state != MP_STREAM_UP && !channel->has_reader && !mp_call_is_over(call))
        mp_channel_sit_out(channel);
    call->listening = true;
}

static void await_reply(struct mp_channel *channel, struct mp_call *call)
{
    call->listening = true;
    while (!mp_call_is_over(call)) {
        if (call->has_progress)
            report_progress(channel, call);
        else if (channel->has_reader)
            pthread_cond_wait(&call->wake, &channel->lock);
        else if (channel->state != MP_STREAM_UP)
            await_outage(channel, call);
        else
            mp_channel_await_bytes(channel);
    }
}

static void leave(struct mp_channel *channel, struct mp_call *call)
{
    mp_channel_pass_on_reading(channel);
    while (call->sending)
        pthread_cond_wait(&call->wake, &channel->lock);
    if (call->poller)
        mp_poller_unwatch(call->poller, mp_fd(&channel->socket));
    TAILQ_REMOVE(&channel->calls, call, link);
    channel->in_flight--;
    pthread_cond_signal(&channel->has_room);
}

/* A thread cancelled in here would leave half a message, or take the reader's role with it. */
static int lock(struct mp_channel *channel)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&channel->lock);
    return cancel_state;
}

static void unlock(struct mp_channel *channel, int cancel_state)
{
    pthread_mutex_unlock(&channel->lock);
    pthread_setcancelstate(cancel_state, NULL);
}

bool mp_channel_send(struct mp_channel *channel, struct mp_call *call, struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error) || !mp_call_check_outgoing(call, error))
        return false;
    call->wake = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int cancel_state = lock(channel);
    enter(channel, call);
    mp_channel_flush(channel);
    unlock(channel, cancel_state);
    return true;
}

bool mp_channel_poll(struct mp_channel *channel, struct mp_call *call)
{
    if (mp_channel_is_inherited(channel))
        return true;
    int cancel_state = lock(channel);
    if (!mp_call_is_over(call)) {
        mp_channel_read_arrived(channel);
        mend_and_flush(channel, call);
    }
    bool over = mp_call_is_over(call);
    unlock(channel, cancel_state);
    return over;
}

bool mp_channel_collect(struct mp_channel *channel, struct mp_call *call, struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error))
        return false;
    int cancel_state = lock(channel);
    await_reply(channel, call);
    if (!call->answered)
        *error = call->failure;
    leave(channel, call);
    unlock(channel, cancel_state);
    pthread_cond_destroy(&call->wake);
    mp_writer_clear(&call->outgoing);
    return call->answered && mp_call_check_reply(call, error);
}

bool mp_channel_call(struct mp_channel *channel, struct mp_call *call, struct mp_error *error)
{
    return mp_channel_send(channel, call, error) && mp_channel_collect(channel, call, error);
}

void mp_channel_cancel(struct mp_channel *channel, struct mp_call *call)
{
    if (mp_channel_is_inherited(channel))
        return;
    int cancel_state = lock(channel);
    if (call)
        call->unwanted = true;
    else
        channel->cancellations++;
    mp_channel_flush(channel);
    unlock(channel, cancel_state);
}
