#include "daemon/rpc/outbox.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum {
    SMALL_REPLY_BYTES = 4096
};

static size_t size_of(const struct reply *reply)
{
    return reply->head.size + reply->excerpt_size;
}

/* The excerpt is charged as a plan already. */
static size_t footprint(const struct reply *reply)
{
    return sizeof *reply + reply->head.capacity;
}

static void close_descriptors(struct reply *reply)
{
    while (reply->descriptor_count > 0)
        close(reply->descriptors[--reply->descriptor_count]);
}

void reply_clear(struct reply *reply)
{
    close_descriptors(reply);
    mp_writer_clear(&reply->head);
    plan_unref(reply->plan);
}

/* Sends what the socket takes now. libuv's streams would send one descriptor at a time. */
static bool send_some(int socket, struct reply *reply)
{
    struct iovec parts[2];
    struct msghdr message = {.msg_iov = parts};
    size_t of_head = reply->sent < reply->head.size ? reply->sent : reply->head.size;
    size_t of_excerpt = reply->sent - of_head;
    parts[message.msg_iovlen++] =
        (struct iovec){reply->head.bytes + of_head, reply->head.size - of_head};
    if (reply->plan)
        parts[message.msg_iovlen++] = (struct iovec){reply->plan->encoded.wire.bytes + of_excerpt,
                                                     reply->excerpt_size - of_excerpt};

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof reply->descriptors)] = {0};
    if (reply->descriptor_count > 0) {
        size_t size = reply->descriptor_count * sizeof(int);
        struct cmsghdr *header = message.msg_control = control;
        message.msg_controllen = CMSG_SPACE(size);
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), reply->descriptors, size);
    }

    ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    reply->sent += (size_t)sent;
    close_descriptors(reply);
    return true;
}

bool outbox_send(struct outbox *outbox, int socket, struct account *account, struct reply *reply)
{
    bool alive = !reply->head.failed && (outbox->queue || send_some(socket, reply));
    if (!alive || reply->sent == size_of(reply)) {
        reply_clear(reply);
        return alive;
    }
    struct mp_error error;
    /* The first small one is always kept, so that connections that never read do not stop the
     * others. */
    if (!outbox->queue && footprint(reply) <= SMALL_REPLY_BYTES) {
        account_take(account, RESOURCE_UNSENT, footprint(reply));
    } else if (!account_charge(account, RESOURCE_UNSENT, footprint(reply), &error)) {
        log_line(LOG_WARNING, "closing a connection: %s", error.message);
        reply_clear(reply);
        return false;
    }
    struct reply *queued = memcpy(must_allocate(sizeof *queued), reply, sizeof *queued);
    DL_APPEND(outbox->queue, queued);
    outbox->bytes += size_of(queued);
    queued->counted_descriptors = queued->descriptor_count;
    account->state->descriptors += queued->counted_descriptors;
    return true;
}

static void drop_first(struct outbox *outbox, struct account *account)
{
    struct reply *reply = outbox->queue;
    DL_DELETE(outbox->queue, reply);
    outbox->bytes -= size_of(reply);
    account->state->descriptors -= reply->counted_descriptors;
    account_refund(account, RESOURCE_UNSENT, footprint(reply));
    reply_clear(reply);
    free(reply);
}

bool outbox_flush(struct outbox *outbox, int socket, struct account *account)
{
    while (outbox->queue) {
        if (!send_some(socket, outbox->queue))
            return false;
        if (outbox->queue->sent < size_of(outbox->queue))
            break;
        drop_first(outbox, account);
    }
    return true;
}

void outbox_clear(struct outbox *outbox, struct account *account)
{
    while (outbox->queue)
        drop_first(outbox, account);
}
