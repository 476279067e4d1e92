#include "client/lib/transport/inbox.h"

#include "client/lib/base/clock.h"
#include "proto/array.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

enum {
    /* Holds a usual reply, and is small enough for malloc's fastest path. */
    LEAST_ROOM = 512,
    SPIN_NS = 40000,
    READS_AFTER_A_MISS = 32,
};

static ssize_t receive_now(struct mp_inbox *inbox, int socket, struct iovec *room)
{
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(MP_ATTACHMENTS * sizeof(int))];
    } control;
    struct msghdr header = {.msg_iov = room,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_LEN(MP_ATTACHMENTS * sizeof(int))};
    ssize_t size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        int numbers[MP_ATTACHMENTS] = {-1, -1};
        memcpy(numbers, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
        for (size_t i = 0; i < MP_ATTACHMENTS; i++)
            mp_descriptor_own(&inbox->attached[i], numbers[i]);
    }
    return size;
}

/*
 * A warm reply comes sooner than a thread can sleep and be woken, so this looks for it for a moment
 * first. That is wasted when the daemon is busy or shares the core, so a miss suspends it.
 */
static ssize_t receive_plain(struct mp_inbox *inbox, int socket, const struct iovec *room)
{
    if (inbox->reads_before_spinning > 0) {
        inbox->reads_before_spinning--;
    } else {
        for (uint64_t until = mp_now_ns() + SPIN_NS; mp_now_ns() < until;) {
            ssize_t size = recv(socket, room->iov_base, room->iov_len, MSG_DONTWAIT);
            if (size >= 0 || errno != EAGAIN)
                return size;
        }
        inbox->reads_before_spinning = READS_AFTER_A_MISS;
    }
    return recv(socket, room->iov_base, room->iov_len, 0);
}

static ssize_t receive(struct mp_inbox *inbox, int socket, struct iovec *room,
                       enum mp_receiving how)
{
    if (how == MP_RECEIVE_PLAIN)
        return receive_plain(inbox, socket, room);

    /* Any read may bring a lifeline, so it holds off forks, and must do its waiting first. */
    if (how != MP_RECEIVE_NOW && poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1) < 0)
        return -1;
    mp_hold_off_forks();
    ssize_t size = receive_now(inbox, socket, room);
    int cause = errno;
    mp_allow_forks();
    errno = cause;
    return size;
}

/*
 * The kernel ends a read with the bytes that brought descriptors, and the daemon sends each reply
 * apart, so they belong to the inbox's last message. If that came in part, which is rare, the rest
 * is read a byte at a time, so that it stays the last.
 */
bool mp_inbox_fill(struct mp_inbox *inbox, int socket, enum mp_receiving how,
                   struct mp_error *error)
{
    if (!MP_GROW(inbox->bytes, inbox->capacity, inbox->size + LEAST_ROOM))
        return mp_fail_allocation(error);
    struct iovec room = {inbox->bytes + inbox->size,
                         inbox->attached[0].is_open ? 1 : inbox->capacity - inbox->size};
    ssize_t size = receive(inbox, socket, &room, how);
    if (size > 0)
        inbox->size += (size_t)size;
    else if (size == 0 || errno == ECONNRESET)
        return mp_fail(error, MP_UNAVAILABLE, "the daemon closed the connection");
    else if (errno != EINTR && errno != EAGAIN)
        return mp_fail(error, MP_UNAVAILABLE, "cannot read from the daemon: %s", strerror(errno));
    return true;
}

/* The message takes the buffer, so that a large one is never copied. */
static bool take_message(struct mp_inbox *inbox, struct mp_message *message, struct mp_error *error)
{
    size_t size = (size_t)inbox->frame.size;
    size_t left = inbox->size - size, capacity = 0;
    char *rest = NULL;
    if (left > 0) {
        if (!MP_GROW(rest, capacity, left))
            return mp_fail_allocation(error);
        memcpy(rest, inbox->bytes + size, left);
    }
    *message = (struct mp_message){.bytes = inbox->bytes, .size = size};
    inbox->bytes = rest;
    inbox->size = left;
    inbox->capacity = capacity;
    inbox->frame = (struct mp_frame){0};
    if (msgpack_unpack_next(&message->unpacked, message->bytes, size, NULL) ==
        MSGPACK_UNPACK_SUCCESS)
        return true;
    mp_message_clear(message);
    return mp_fail_allocation(error);
}

bool mp_inbox_take(struct mp_inbox *inbox, struct mp_message *message, struct mp_error *error)
{
    *message = (struct mp_message){0};
    enum mp_frame_state state = mp_frame_scan(&inbox->frame, inbox->bytes, inbox->size, error);
    if (state == MP_FRAME_REFUSED)
        return mp_fail(error, MP_UNAVAILABLE, "cannot read the daemon's reply: %s", error->message);
    return state != MP_FRAME_WHOLE || take_message(inbox, message, error);
}

void mp_inbox_pass_attached(struct mp_inbox *inbox, struct mp_descriptor places[MP_ATTACHMENTS])
{
    for (size_t i = 0; i < MP_ATTACHMENTS && inbox->size == 0; i++)
        mp_descriptor_move(&inbox->attached[i], places ? &places[i] : NULL);
}

void mp_inbox_clear(struct mp_inbox *inbox)
{
    for (size_t i = 0; i < MP_ATTACHMENTS; i++)
        mp_descriptor_close(&inbox->attached[i]);
    free(inbox->bytes);
    *inbox = (struct mp_inbox){0};
}

void mp_message_clear(struct mp_message *message)
{
    msgpack_unpacked_destroy(&message->unpacked);
    free(message->bytes);
    *message = (struct mp_message){0};
}
