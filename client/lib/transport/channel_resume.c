#include "client/lib/transport/channel_resume.h"

#include "client/lib/base/clock.h"
#include "client/lib/transport/dial.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PATIENCE_MS = MEMPLAN_RECONNECT_SECONDS * 1000,
    LONGEST_PAUSE_MS = 100,
    /* A call that was under way at so many breaks may be their cause. */
    MAX_CUTS = 10,
    /* A wait that lasted this long was only sitting in the queue. */
    HARMLESS_WAIT_MS = 1000
};

static const struct mp_error turned_away = {
    MP_UNAVAILABLE, MP_NO_INDEX,
    "the daemon closed the connection each time before answering, as it does when a user has too "
    "many; see its log, and memplanctl clients"};

static const struct mp_error state_lost = {
    MP_STATE_LOST, MP_NO_INDEX,
    "the daemon stopped and lost its state; regions that you hold stay mapped and valid, but "
    "connect anew for anything else"};

/* Only shuts the socket, since the reader or the sender may still be using its number. */
static void cut_stream(struct mp_channel *channel)
{
    shutdown(mp_fd(&channel->socket), SHUT_RDWR);
    channel->state = MP_STREAM_DOWN;
}

/* Those who call later start afresh. */
static void give_up(struct mp_channel *channel, const struct mp_error *failure)
{
    cut_stream(channel);
    channel->outage = (struct mp_outage){0};
    MP_FOR_CALLS (call, channel)
        mp_call_fail(call, failure);
}

void mp_channel_end(struct mp_channel *channel, const struct mp_error *failure)
{
    if (channel->state == MP_STREAM_ENDED)
        return;
    give_up(channel, failure);
    channel->state = MP_STREAM_ENDED;
    channel->failure = *failure;
}

void mp_channel_end_late(struct mp_channel *channel)
{
    struct mp_error failure;
    mp_fail(&failure, MP_UNAVAILABLE,
            "the daemon at %s has not answered in %u ms; see whether it is stopped or down",
            mp_quote(channel->address.sun_path).text, channel->limit_ms);
    mp_channel_end(channel, &failure);
}

void mp_call_stall(const struct mp_channel *channel, struct mp_call *call)
{
    unsigned usual_ms = channel->limit_ms ? channel->limit_ms : PATIENCE_MS;
    call->delayed = true;
    call->gives_up_at = mp_now_ms() + (call->patience_ms ? call->patience_ms : usual_ms);
}

static void count_cut(struct mp_call *call)
{
    if (call->wait_position && mp_now_ms() - call->sent_at >= HARMLESS_WAIT_MS)
        call->cuts = 0;
    if (++call->cuts < MAX_CUTS)
        return;
    struct mp_error failure;
    mp_fail(&failure, MP_UNAVAILABLE,
            "the daemon closed the connection %d times during this request, so it is not sent "
            "again; see the daemon's log",
            MAX_CUTS);
    mp_call_fail(call, &failure);
}

static void begin_outage(struct mp_channel *channel)
{
    cut_stream(channel);
    channel->outage = (struct mp_outage){0};
    MP_FOR_CALLS (call, channel) {
        if (call->sent)
            count_cut(call);
        call->sent = call->cancelled = false;
        mp_call_stall(channel, call);
        mp_call_watch(channel, call);
    }
}

void mp_channel_break(struct mp_channel *channel, const struct mp_error *cause)
{
    if (channel->address.sun_family != AF_UNIX) {
        mp_channel_end(channel, cause);
    } else if (channel->state == MP_STREAM_UP) {
        begin_outage(channel);
    } else if (channel->state == MP_STREAM_GREETING) {
        cut_stream(channel);
        if (!channel->opened && ++channel->outage.cut_greetings == MAX_CUTS)
            give_up(channel, &turned_away);
    }
}

static void end_outage(struct mp_channel *channel)
{
    channel->state = MP_STREAM_UP;
    MP_FOR_CALLS (call, channel)
        mp_call_watch(channel, call);
}

void mp_channel_take_greeting(struct mp_channel *channel, const struct mp_call *greeting)
{
    struct mp_error failure;
    if (mp_call_check_reply(greeting, &failure) && mp_call_check_version(greeting, &failure)) {
        end_outage(channel);
    } else if (failure.code == MP_STATE_LOST) {
        mp_channel_end(channel, &state_lost);
    } else {
        give_up(channel, &failure);
    }
}

/* It fits an empty socket. If it cannot be sent, the reader finds the stream broken. */
static void greet(struct mp_channel *channel)
{
    MP_AUTO_CALL struct mp_call call = {0};
    mp_channel_begin(channel, &call, channel->opened ? "open" : "hello");
    if (channel->opened)
        mp_put_text(mp_param(&call, "token"), channel->token);
    int socket = mp_fd(&channel->socket);
    if (call.outgoing.failed || send(socket, call.outgoing.bytes, call.outgoing.size,
                                     MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)call.outgoing.size)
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
    /* Half a reply is worthless, and so are the descriptors that came with it. */
    mp_inbox_clear(&channel->inbox);
    mp_descriptor_close(&channel->socket);
    int cause = mp_redial(&channel->address, &channel->socket);
    if (cause == 0 && channel->skips_hello && !channel->opened) {
        end_outage(channel);
    } else if (cause == 0) {
        greet(channel);
    } else if (!channel->opened && cause != EAGAIN) {
        struct mp_error failure;
        mp_fail(&failure, MP_UNAVAILABLE,
                "the daemon closed the connection, and %s cannot be reached: %s; start it again",
                mp_quote(channel->address.sun_path).text, strerror(cause));
        give_up(channel, &failure);
    }
}

static void fail_overdue(struct mp_channel *channel, uint64_t now)
{
    struct mp_error failure;
    mp_fail(&failure, MP_UNAVAILABLE,
            "the daemon closed the connection and has not come back in %d s; regions that you "
            "hold stay valid, and the next call tries again",
            MEMPLAN_RECONNECT_SECONDS);
    MP_FOR_CALLS (call, channel) {
        if (now < call->gives_up_at || mp_call_is_over(call))
            continue;
        if (channel->limit_ms && !call->patience_ms) {
            mp_channel_end_late(channel);
        } else {
            call->is_overdue = true;
            mp_call_fail(call, &failure);
        }
    }
}

void mp_channel_mend(struct mp_channel *channel)
{
    if (channel->state == MP_STREAM_UP || channel->state == MP_STREAM_ENDED)
        return;
    struct pollfd hang_up = {.fd = mp_fd(&channel->lifeline)};
    if (poll(&hang_up, 1, 0) > 0) {
        mp_channel_end(channel, &state_lost);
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
    struct pollfd socket = {.fd = greeting ? mp_fd(&channel->socket) : -1, .events = POLLIN};
    int pause_ms = greeting ? LONGEST_PAUSE_MS : (int)channel->outage.pause_ms + 1;
    channel->has_reader = true;
    pthread_mutex_unlock(&channel->lock);
    poll(&socket, 1, pause_ms);
    pthread_mutex_lock(&channel->lock);
    channel->has_reader = false;
}
