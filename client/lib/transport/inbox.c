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
    OPEN_DESCRIPTORS = 2,
    SPIN_NS = 40000,
    READS_AFTER_A_MISS = 32,
};

/*
 * The kernel ends a read with the bytes that brought descriptors, and the daemon sends each reply
 * apart. So a tether belongs to the last message in the inbox, which by the next read is the first.
 */
static ssize_t receive_now_with_descriptors(struct mp_descriptors *descriptors, struct iovec *room)
{
    if (descriptors->tail_tether >= 0)
        mp_move_descriptor(&descriptors->tail_tether, &descriptors->head_tether);
    bool opening = descriptors->arena < 0;
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(OPEN_DESCRIPTORS * sizeof(int))];
    } control;
    struct msghdr header = {.msg_iov = room,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen =
                                CMSG_LEN((opening ? OPEN_DESCRIPTORS : 1) * sizeof(int))};
    ssize_t size = recvmsg(descriptors->socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        int received[OPEN_DESCRIPTORS] = {-1, -1};
        memcpy(received, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
        *(opening ? &descriptors->arena : &descriptors->tail_tether) = received[0];
        if (opening)
            descriptors->lifeline = received[1];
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

static ssize_t receive(struct mp_inbox *inbox, struct mp_descriptors *descriptors,
                       struct iovec *room, enum mp_receiving how)
{
    if (how == MP_RECEIVE_PLAIN && descriptors->arena >= 0 && descriptors->tail_tether < 0)
        return receive_plain(inbox, descriptors->socket, room);

    /* Any read may bring a lifeline, so it holds off forks, and must do its waiting first. */
    if (how != MP_RECEIVE_NOW &&
        poll(&(struct pollfd){.fd = descriptors->socket, .events = POLLIN}, 1, -1) < 0)
        return -1;
    mp_hold_off_forks();
    ssize_t size = receive_now_with_descriptors(descriptors, room);
    int cause = errno;
    mp_allow_forks();
    errno = cause;
    return size;
}

bool mp_inbox_fill(struct mp_inbox *inbox, struct mp_descriptors *descriptors,
                   enum mp_receiving how, struct mp_error *error)
{
    if (!MP_GROW(inbox->bytes, inbox->capacity, inbox->size + LEAST_ROOM))
        return mp_fail_allocation(error);
    struct iovec room = {inbox->bytes + inbox->size, inbox->capacity - inbox->size};
    ssize_t size = receive(inbox, descriptors, &room, how);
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
    struct mp_inbox rest = {.size = inbox->size - size,
                            .reads_before_spinning = inbox->reads_before_spinning};
    if (rest.size > 0) {
        if (!MP_GROW(rest.bytes, rest.capacity, rest.size))
            return mp_fail_allocation(error);
        memcpy(rest.bytes, inbox->bytes + size, rest.size);
    }
    *message = (struct mp_message){.bytes = inbox->bytes};
    *inbox = rest;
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

void mp_inbox_pass_tether(const struct mp_inbox *inbox, struct mp_descriptors *descriptors,
                          int *place)
{
    bool was_last = inbox->size == 0;
    int *tether = descriptors->head_tether < 0 && was_last ? &descriptors->tail_tether
                                                           : &descriptors->head_tether;
    if (*tether < 0)
        return;
    mp_hold_off_forks();
    mp_move_descriptor(tether, place);
    mp_allow_forks();
}

void mp_inbox_clear(struct mp_inbox *inbox)
{
    free(inbox->bytes);
    *inbox = (struct mp_inbox){0};
}

void mp_message_clear(struct mp_message *message)
{
    msgpack_unpacked_destroy(&message->unpacked);
    free(message->bytes);
    *message = (struct mp_message){0};
}
