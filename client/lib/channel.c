#include "client/lib/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum {
    /* Calls count from 1. Nobody waits for the reply to a `cancel`. */
    CANCEL_ID = 0,
    /* One below the number at which the daemon stops reading, so that a `cancel` gets through. */
    MAX_CALLERS = MP_MAX_IN_FLIGHT - 1
};

bool mp_channel_init(struct mp_channel *channel, struct mp_error *error)
{
    *channel = (struct mp_channel){.send_lock = PTHREAD_MUTEX_INITIALIZER,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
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
        pthread_mutex_destroy(&channel->send_lock);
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

/* The functions from here to `lock` are called with the lock held, unless they say otherwise. */

static bool has_ended(const struct mp_channel *channel)
{
    return channel->failure.code != MP_OK;
}

/* Those who wait learn of it one from another, as each leaves. */
static void end_stream(struct mp_channel *channel, const struct mp_error *failure)
{
    channel->failure = *failure;
    shutdown(channel->descriptors.socket, SHUT_RDWR);
}

static struct mp_caller *find_unanswered(const struct mp_channel *channel, uint64_t id)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        if (caller->call->id == id && !caller->answered)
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

/* Moves a message to its caller. */
static bool deliver(struct mp_channel *channel, struct mp_message *message, struct mp_error *error)
{
    uint64_t id;
    bool is_reply = mp_message_reply_id(message, &id);
    struct mp_caller *caller = is_reply ? find_unanswered(channel, id) : NULL;
    mp_inbox_pass_tether(&channel->inbox, &channel->descriptors,
                         caller ? caller->call->tether : NULL);
    if (mp_message_is_notification(message)) {
        deliver_notification(channel, message);
        return true;
    }
    if (!is_reply)
        return mp_fail_reply(error, "it is not MessagePack-RPC");
    if (!caller)
        return id == CANCEL_ID || mp_fail_reply(error, "it answers no request");
    caller->call->reply = *message;
    *message = (struct mp_message){0};
    caller->answered = true;
    if (caller->call->bell)
        eventfd_write(*caller->call->bell, 1);
    pthread_cond_signal(&caller->wake);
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

/* Takes the reader's role for one read. Tells whether any bytes came. */
static bool read_once(struct mp_channel *channel, enum mp_receiving how)
{
    struct mp_error failure;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    size_t before = channel->inbox.size;
    bool healthy = mp_inbox_fill(&channel->inbox, &channel->descriptors, how, &failure);
    bool arrived = channel->inbox.size > before;
    healthy = healthy && deliver_all(channel, &failure);
    pthread_mutex_lock(&channel->lock);
    channel->has_reader = false;
    if (!healthy)
        end_stream(channel, &failure);
    return arrived;
}

/* One who is sending or in a callback cannot read, and looks for the role by itself afterwards. */
static void pass_on_reading(struct mp_channel *channel)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link)) {
        if (caller->listening && !caller->answered) {
            pthread_cond_signal(&caller->wake);
            return;
        }
    }
}

static void read_what_has_arrived(struct mp_channel *channel)
{
    if (channel->has_reader)
        return;
    while (!has_ended(channel) && read_once(channel, MP_RECEIVE_NOW))
        continue;
    pass_on_reading(channel);
}

/* Without the lock. */
static void await_room_to_send(struct mp_channel *channel)
{
    struct pollfd socket = {.fd = channel->descriptors.socket, .events = POLLIN | POLLOUT};
    if (poll(&socket, 1, -1) > 0 && (socket.revents & POLLIN)) {
        pthread_mutex_lock(&channel->lock);
        read_what_has_arrived(channel);
        pthread_mutex_unlock(&channel->lock);
    }
}

/*
 * With `send_lock` in place of the lock. A failure only ends the stream. The reader reports that,
 * after any replies that came before.
 */
static void send_and_unlock(struct mp_channel *channel, const struct mp_writer *request)
{
    int socket = channel->descriptors.socket;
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
    pthread_mutex_unlock(&channel->send_lock);
}

static void enter(struct mp_channel *channel, struct mp_caller *caller)
{
    while (channel->in_flight == MAX_CALLERS)
        pthread_cond_wait(&channel->has_room, &channel->lock);
    channel->in_flight++;
    TAILQ_INSERT_TAIL(&channel->callers, caller, link);
}

static struct mp_caller *next_to_cancel(const struct mp_channel *channel)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        if (caller->sent && !caller->cancelled && !caller->answered && caller->call->cancellable &&
            (caller->unwanted || caller->call->earlier_cancellations != channel->cancellations))
            return caller;
    return NULL;
}

/*
 * Never waits for another sender, who may be stuck until this thread reads its reply. Every sender
 * comes here afterwards, and sends what was left.
 */
static void send_cancels(struct mp_channel *channel)
{
    struct mp_caller *caller;
    while ((caller = next_to_cancel(channel)) && pthread_mutex_trylock(&channel->send_lock) == 0) {
        MP_AUTO_CALL struct mp_call cancel = {0};
        mp_call_begin(&cancel, CANCEL_ID, "cancel");
        mp_put_number(mp_param(&cancel, "id"), caller->call->id);
        if (cancel.request.failed)
            cancel.request.size = 0;
        caller->cancelled = true;
        pthread_mutex_unlock(&channel->lock);
        send_and_unlock(channel, &cancel.request);
        pthread_mutex_lock(&channel->lock);
    }
}

static void report_progress(struct mp_channel *channel, struct mp_caller *caller)
{
    struct mp_progress progress = caller->progress;
    caller->has_progress = caller->listening = false;
    if (!channel->has_reader)
        pass_on_reading(channel);
    pthread_mutex_unlock(&channel->lock);
    caller->call->on_progress(caller->call->progress_context, progress.peak, progress.bound,
                              progress.elapsed_ms);
    pthread_mutex_lock(&channel->lock);
    caller->listening = true;
}

static void await_reply(struct mp_channel *channel, struct mp_caller *caller)
{
    caller->listening = true;
    while (!caller->answered && !has_ended(channel)) {
        if (caller->has_progress)
            report_progress(channel, caller);
        else if (channel->has_reader)
            pthread_cond_wait(&caller->wake, &channel->lock);
        else
            read_once(channel, channel->tethers_expected ? MP_RECEIVE_TETHERS : MP_RECEIVE_PLAIN);
    }
}

static void leave(struct mp_channel *channel, struct mp_caller *caller)
{
    TAILQ_REMOVE(&channel->callers, caller, link);
    channel->in_flight--;
    pthread_cond_signal(&channel->has_room);
    if (!channel->has_reader)
        pass_on_reading(channel);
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
    pthread_mutex_unlock(&channel->lock);

    pthread_mutex_lock(&channel->send_lock);
    send_and_unlock(channel, &call->request);

    pthread_mutex_lock(&channel->lock);
    caller->sent = true;
    send_cancels(channel);
    unlock(channel, cancel_state);
    return true;
}

bool mp_channel_poll(struct mp_channel *channel, struct mp_caller *caller)
{
    if (channel->descriptors.forked)
        return true;
    int cancel_state = lock(channel);
    if (!caller->answered)
        read_what_has_arrived(channel);
    bool over = caller->answered || has_ended(channel);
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
        *error = channel->failure;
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
    send_cancels(channel);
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
