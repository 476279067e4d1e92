#include "client/lib/transport/channel_parts.h"

#include <sys/socket.h>

enum {
    /* One below the number at which the daemon stops reading, so that a `cancel` gets through. */
    MAX_CALLERS = MP_MAX_IN_FLIGHT - 1
};

bool mp_channel_init(struct mp_channel *channel, struct mp_error *error)
{
    *channel = (struct mp_channel){.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .has_room = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&channel->callers);
    return mp_descriptors_init(&channel->descriptors, error);
}

void mp_channel_clear(struct mp_channel *channel)
{
    if (!channel->descriptors.forked) {
        /* Closing would not end the stream while a child that skipped the handlers has a copy. */
        if (channel->descriptors.socket >= 0)
            shutdown(channel->descriptors.socket, SHUT_RDWR);
        pthread_cond_destroy(&channel->has_room);
        pthread_mutex_destroy(&channel->lock);
    }
    mp_descriptors_close(&channel->descriptors);
    mp_inbox_clear(&channel->inbox);
}

bool mp_channel_check_process(const struct mp_channel *channel, struct mp_error *error)
{
    return !channel->descriptors.forked ||
           mp_fail(error, MP_UNAVAILABLE,
                   "the connection belongs to the parent process; connect anew after a fork");
}

void mp_channel_begin(struct mp_channel *channel, struct mp_call *call, const char *method)
{
    mp_call_begin(call, atomic_fetch_add(&channel->last_id, 1) + 1, method);
    call->earlier_cancellations = channel->cancellations;
}

/* The functions from here to `lock` are called with the lock held. */

static void enter(struct mp_channel *channel, struct mp_caller *caller)
{
    while (channel->in_flight == MAX_CALLERS)
        pthread_cond_wait(&channel->has_room, &channel->lock);
    channel->in_flight++;
    TAILQ_INSERT_TAIL(&channel->callers, caller, link);
    if (channel->state == MP_STREAM_ENDED)
        mp_caller_fail(caller, &channel->failure);
    else if (channel->state != MP_STREAM_UP)
        mp_caller_stall(caller);
    mp_caller_watch(channel, caller);
}

static void report_progress(struct mp_channel *channel, struct mp_caller *caller)
{
    struct mp_progress progress = caller->progress;
    caller->has_progress = caller->listening = false;
    mp_channel_pass_on_reading(channel);
    pthread_mutex_unlock(&channel->lock);
    caller->call->on_progress(caller->call->progress_context, progress.peak, progress.bound,
                              progress.elapsed_ms);
    pthread_mutex_lock(&channel->lock);
    caller->listening = true;
}

static void mend_and_flush(struct mp_channel *channel, struct mp_caller *caller)
{
    caller->listening = false;
    mp_channel_mend(channel);
    mp_channel_flush(channel);
}

/* With the reader's role free. */
static void await_outage(struct mp_channel *channel, struct mp_caller *caller)
{
    mend_and_flush(channel, caller);
    if (channel->state != MP_STREAM_UP && !channel->has_reader && !mp_caller_is_over(caller))
        mp_channel_sit_out(channel);
    caller->listening = true;
}

static void await_reply(struct mp_channel *channel, struct mp_caller *caller)
{
    caller->listening = true;
    while (!mp_caller_is_over(caller)) {
        if (caller->has_progress)
            report_progress(channel, caller);
        else if (channel->has_reader)
            pthread_cond_wait(&caller->wake, &channel->lock);
        else if (channel->state != MP_STREAM_UP)
            await_outage(channel, caller);
        else
            mp_channel_read_once(channel,
                                 channel->tethers_expected ? MP_RECEIVE_TETHERS : MP_RECEIVE_PLAIN);
    }
}

static void leave(struct mp_channel *channel, struct mp_caller *caller)
{
    mp_channel_pass_on_reading(channel);
    while (caller->sending)
        pthread_cond_wait(&caller->wake, &channel->lock);
    mp_caller_unwatch(channel, caller);
    TAILQ_REMOVE(&channel->callers, caller, link);
    channel->in_flight--;
    pthread_cond_signal(&channel->has_room);
}

/* A thread cancelled in here would leave half a request, or take the reader's role with it. */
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

bool mp_channel_send(struct mp_channel *channel, struct mp_caller *caller, struct mp_call *call,
                     struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error) || !mp_call_check_request(call, error))
        return false;
    *caller = (struct mp_caller){.call = call, .wake = PTHREAD_COND_INITIALIZER};
    int cancel_state = lock(channel);
    enter(channel, caller);
    mp_channel_flush(channel);
    unlock(channel, cancel_state);
    return true;
}

bool mp_channel_poll(struct mp_channel *channel, struct mp_caller *caller)
{
    if (channel->descriptors.forked)
        return true;
    int cancel_state = lock(channel);
    if (!mp_caller_is_over(caller)) {
        mp_channel_read_arrived(channel);
        mend_and_flush(channel, caller);
    }
    bool over = mp_caller_is_over(caller);
    unlock(channel, cancel_state);
    return over;
}

bool mp_channel_collect(struct mp_channel *channel, struct mp_caller *caller,
                        struct mp_error *error)
{
    if (!mp_channel_check_process(channel, error))
        return false;
    int cancel_state = lock(channel);
    await_reply(channel, caller);
    if (!caller->answered)
        *error = caller->failure;
    leave(channel, caller);
    unlock(channel, cancel_state);
    pthread_cond_destroy(&caller->wake);
    mp_writer_clear(&caller->call->request);
    return caller->answered && mp_call_check_reply(caller->call, error);
}

bool mp_channel_call(struct mp_channel *channel, struct mp_call *call, struct mp_error *error)
{
    struct mp_caller caller;
    return mp_channel_send(channel, &caller, call, error) &&
           mp_channel_collect(channel, &caller, error);
}

/* A NULL caller stands for all. */
static void cancel_calls(struct mp_channel *channel, struct mp_caller *caller)
{
    if (channel->descriptors.forked)
        return;
    int cancel_state = lock(channel);
    if (caller)
        caller->unwanted = true;
    else
        channel->cancellations++;
    mp_channel_flush(channel);
    unlock(channel, cancel_state);
}

void mp_channel_withdraw(struct mp_channel *channel, struct mp_caller *caller)
{
    cancel_calls(channel, caller);
}

void mp_channel_cancel(struct mp_channel *channel)
{
    cancel_calls(channel, NULL);
}
