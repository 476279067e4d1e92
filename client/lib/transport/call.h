/* One message to the daemon, and its reply. */
#pragma once

#include "client/lib/transport/inbox.h"
#include "client/lib/transport/poller.h"
#include "memplan.h"
#include "proto/reader.h"
#include "proto/writer.h"

#include <pthread.h>

/* Places in a call's `attached`: for `open`, and for `tether`. */
enum {
    MP_ATTACHED_MEMFD = 0,
    MP_ATTACHED_LIFELINE = 1,
    MP_ATTACHED_TETHER = 0
};

struct mp_progress {
    uint64_t id, peak, bound, elapsed_ms;
};

/* All zero is empty. It is sent once, and does not move once begun. */
struct mp_call {
    uint64_t id; /* never repeats on a connection, so it serves as `seq` too */
    struct mp_writer outgoing;
    struct mp_map params;
    struct mp_message reply;
    struct mp_descriptor attached[MP_ATTACHMENTS]; /* came with the reply */

    bool cancellable;
    uint64_t earlier_cancellations;   /* the channel's count when the call began */
    memplan_progress_fn *on_progress; /* or NULL */
    void *progress_context;
    const struct mp_poller *poller; /* or NULL */
    bool opens;                     /* the reply has the token and the lifeline */
    size_t wait_position;           /* of `wait_ms` in `outgoing`, or 0 */
    uint64_t wait_ends_at;
    unsigned patience_ms; /* with an outage, or 0 for MEMPLAN_RECONNECT_SECONDS */
    unsigned cuts;        /* how often the stream broke under it */

    /* The channel's, under its lock, from the sending until the reply is collected. */
    bool sent, cancelled; /* on the present stream */
    bool sending;         /* a thread is using `outgoing` */
    bool unwanted, answered;
    bool delayed;    /* it has met an outage */
    bool is_overdue; /* and was given up, since that lasted too long */
    bool listening;  /* a thread will take the reader's role if woken */
    bool has_progress;
    uint64_t sent_at;        /* kept only for a wait */
    uint64_t late_at;        /* kept only under the channel's limit */
    uint64_t gives_up_at;    /* during an outage */
    struct mp_error failure; /* MP_OK unless it was given up */
    struct mp_progress progress;
    pthread_cond_t wake;
    TAILQ_ENTRY(mp_call) link;
};

void mp_call_begin(struct mp_call *call, uint64_t id, const char *method);
void mp_call_clear(struct mp_call *call);
#define MP_AUTO_CALL __attribute__((cleanup(mp_call_clear)))

static inline struct mp_writer *mp_param(struct mp_call *call, const char *key)
{
    return mp_key(&call->params, key);
}

void mp_call_put_wait(struct mp_call *call, uint64_t milliseconds);
/* Rewrites any `wait_ms` as the time that is left. */
void mp_call_shorten_wait(struct mp_call *call);

/* Whether `outgoing` was written whole and is within the protocol's limit. */
bool mp_call_check_outgoing(const struct mp_call *call, struct mp_error *error);
/* Fails with the daemon's error if the reply is one. */
bool mp_call_check_reply(const struct mp_call *call, struct mp_error *error);
const msgpack_object *mp_call_result(const struct mp_call *call);
/* Reads keys of the result. Strings and arrays last as long as the call. */
bool mp_call_read(const struct mp_call *call, const struct mp_field *fields,
                  struct mp_error *error);

/* For the result of `hello` or `open`. */
bool mp_call_check_version(const struct mp_call *call, struct mp_error *error);

/* Copies a token or a plan's id out of a result. */
bool mp_read_key(msgpack_object_str text, char key[static MP_KEY_SIZE], struct mp_error *error);
/* For a result that breaks the protocol. */
#define mp_fail_reply(error, fault) \
    mp_fail(error, MP_UNAVAILABLE, "the daemon's reply makes no sense: %s", fault)

bool mp_message_is_notification(const struct mp_message *message);
/* False if the message is not a well-formed `progress` notification. */
bool mp_message_progress(const struct mp_message *message, struct mp_progress *progress);
/* False if the message is not a reply. */
bool mp_message_reply_id(const struct mp_message *message, uint64_t *id);
