/*
 * Outages: a broken stream is dialled again and greeted, and then the unanswered calls are due once
 * more. No step blocks, so a thread that waits and an event loop that polls can both drive it.
 */
#include "client/lib/transport/channel_parts.h"

#include "client/lib/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PATIENCE_MS = MEMPLAN_RECONNECT_SECONDS * 1000,
    LONGEST_PAUSE_MS = 100,
    /* A request that was under way at so many breaks may be their cause. */
    MAX_CUTS = 10,
    /* A wait that lasted this long was only sitting in the queue. */
    HARMLESS_WAIT_MS = 1000
};

static const struct mp_error turned_away = {
    MP_UNAVAILABLE, MP_NO_INDEX,
    "the daemon closed the connection each time before answering, as it does when a user has too "
    "many; see its log"};

static void fail_all(struct mp_channel *channel, const struct mp_error *failure)
{
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        mp_caller_fail(caller, failure);
}

void mp_channel_end(struct mp_channel *channel, const struct mp_error *failure)
{
    if (channel->state == MP_STREAM_ENDED)
        return;
    channel->state = MP_STREAM_ENDED;
    channel->failure = *failure;
    shutdown(channel->descriptors.socket, SHUT_RDWR);
    fail_all(channel, failure);
}

static void lose_state(struct mp_channel *channel)
{
    struct mp_error failure;
    mp_fail(&failure, MP_STATE_LOST,
            "the daemon stopped and lost its state; regions that you hold stay mapped and valid, "
            "but connect anew for anything else");
    mp_channel_end(channel, &failure);
}

void mp_caller_stall(struct mp_caller *caller)
{
    caller->delayed = true;
    caller->gives_up_at = mp_now_ms() + PATIENCE_MS;
}

static void count_cut(struct mp_caller *caller)
{
    struct mp_call *call = caller->call;
    if (call->wait_position && mp_now_ms() - caller->sent_at >= HARMLESS_WAIT_MS)
        call->cuts = 0;
    if (++call->cuts < MAX_CUTS)
        return;
    struct mp_error failure;
    mp_fail(&failure, MP_UNAVAILABLE,
            "the daemon closed the connection %d times during this request, so it is not sent "
            "again; see the daemon's log",
            MAX_CUTS);
    mp_caller_fail(caller, &failure);
}

static void begin_outage(struct mp_channel *channel)
{
    channel->state = MP_STREAM_DOWN;
    channel->outage = (struct mp_outage){0};
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link)) {
        if (caller->sent)
            count_cut(caller);
        caller->sent = caller->cancelled = false;
        mp_caller_stall(caller);
        mp_caller_watch(channel, caller);
    }
}

/* Those who call later start afresh. */
static void give_up(struct mp_channel *channel, const struct mp_error *failure)
{
    channel->state = MP_STREAM_DOWN;
    channel->outage = (struct mp_outage){0};
    shutdown(channel->descriptors.socket, SHUT_RDWR);
    fail_all(channel, failure);
}

void mp_channel_break(struct mp_channel *channel, const struct mp_error *cause)
{
    if (channel->address.sun_family != AF_UNIX) {
        mp_channel_end(channel, cause);
        return;
    }
    shutdown(channel->descriptors.socket, SHUT_RDWR);
    if (channel->state == MP_STREAM_UP) {
        begin_outage(channel);
    } else if (channel->state == MP_STREAM_GREETING) {
        channel->state = MP_STREAM_DOWN;
        if (!channel->opened && ++channel->outage.cut_greetings == MAX_CUTS)
            give_up(channel, &turned_away);
    }
}

void mp_channel_take_greeting(struct mp_channel *channel, const struct mp_call *greeting)
{
    struct mp_error failure;
    if (mp_call_check_reply(greeting, &failure) && mp_call_check_version(greeting, &failure)) {
        channel->state = MP_STREAM_UP;
        for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
             caller = TAILQ_NEXT(caller, link))
            mp_caller_watch(channel, caller);
    } else if (failure.code == MP_STATE_LOST) {
        lose_state(channel);
    } else {
        give_up(channel, &failure);
    }
}

/* Half a reply is worthless, and so are the descriptors that came with it. */
static void drop_remains(struct mp_channel *channel)
{
    struct mp_descriptors *descriptors = &channel->descriptors;
    mp_inbox_clear(&channel->inbox);
    mp_hold_off_forks();
    mp_move_descriptor(&descriptors->socket, NULL);
    mp_move_descriptor(&descriptors->head_tether, NULL);
    mp_move_descriptor(&descriptors->tail_tether, NULL);
    if (!channel->opened) {
        mp_move_descriptor(&descriptors->arena, NULL);
        mp_move_descriptor(&descriptors->lifeline, NULL);
    }
    mp_allow_forks();
}

/* It fits an empty socket. If it cannot be sent, the reader finds the stream broken. */
static void greet(struct mp_channel *channel)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_channel_begin(channel, &call, channel->opened ? "open" : "hello");
    if (channel->opened)
        mp_put_text(mp_param(&call, "token"), channel->token);
    int socket = channel->descriptors.socket;
    if (call.request.failed || send(socket, call.request.bytes, call.request.size,
                                    MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)call.request.size)
        shutdown(socket, SHUT_RDWR);
    channel->outage.greeting_id = call.id;
    channel->state = MP_STREAM_GREETING;
}

/* Without a lifeline, only a socket that still listens says that a daemon will come. */
static void dial_again(struct mp_channel *channel, uint64_t now)
{
    struct mp_outage *outage = &channel->outage;
    outage->pause_ms = outage->pause_ms * 2 + 1;
    if (outage->pause_ms > LONGEST_PAUSE_MS)
        outage->pause_ms = LONGEST_PAUSE_MS;
    outage->next_dial_at = now + outage->pause_ms;
    drop_remains(channel);
    int cause = mp_redial(&channel->address, &channel->descriptors);
    if (cause == 0) {
        greet(channel);
    } else if (!channel->opened && cause != EAGAIN) {
        struct mp_error failure;
        mp_fail(&failure, MP_UNAVAILABLE,
                "the daemon closed the connection, and %s cannot be reached: %s; start it again",
                mp_quote(channel->address.sun_path).text, strerror(cause));
        give_up(channel, &failure);
    }
}

static bool lifeline_has_hung_up(const struct mp_channel *channel)
{
    struct pollfd lifeline = {.fd = channel->descriptors.lifeline};
    return channel->opened && poll(&lifeline, 1, 0) > 0;
}

static void fail_overdue(struct mp_channel *channel, uint64_t now)
{
    struct mp_error failure;
    mp_fail(&failure, MP_UNAVAILABLE,
            "the daemon closed the connection and has not come back in %d s; regions that you "
            "hold stay valid, and the next call tries again",
            MEMPLAN_RECONNECT_SECONDS);
    for (struct mp_caller *caller = TAILQ_FIRST(&channel->callers); caller;
         caller = TAILQ_NEXT(caller, link))
        if (now >= caller->gives_up_at)
            mp_caller_fail(caller, &failure);
}

void mp_channel_mend(struct mp_channel *channel)
{
    if (channel->state == MP_STREAM_GREETING)
        mp_channel_read_arrived(channel);
    if (channel->state == MP_STREAM_UP || channel->state == MP_STREAM_ENDED)
        return;
    if (lifeline_has_hung_up(channel)) {
        lose_state(channel);
        return;
    }
    uint64_t now = mp_now_ms();
    bool socket_is_free = !channel->has_reader && !channel->has_sender;
    if (channel->state == MP_STREAM_DOWN && socket_is_free && now >= channel->outage.next_dial_at)
        dial_again(channel, now);
    fail_overdue(channel, now);
}

void mp_channel_sit_out(struct mp_channel *channel)
{
    bool greeting = channel->state == MP_STREAM_GREETING;
    struct pollfd socket = {.fd = greeting ? channel->descriptors.socket : -1, .events = POLLIN};
    int pause_ms = greeting ? LONGEST_PAUSE_MS : (int)channel->outage.pause_ms + 1;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    poll(&socket, 1, pause_ms);
    pthread_mutex_lock(&channel->lock);
    channel->has_reader = false;
}
