#include "daemon/rpc/inbox.h"

#include "daemon/base/allocate.h"
#include "proto/array.h"

#include <errno.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10
};

static bool append(struct inbox *inbox, const char *bytes, size_t size)
{
    if (inbox->start > 0) {
        memmove(inbox->bytes, inbox->bytes + inbox->start, inbox->end - inbox->start);
        inbox->end -= inbox->start;
        inbox->start = 0;
    }
    if (!MP_GROW(inbox->bytes, inbox->capacity, inbox->end + size))
        return false;
    memcpy(inbox->bytes + inbox->end, bytes, size);
    inbox->end += size;
    return true;
}

enum receipt inbox_receive(struct inbox *inbox, int socket, struct account *account,
                           struct mp_error *error)
{
    /* Small messages always get through, so that a uid's stalled connections do not stop its
     * others. */
    size_t buffered = inbox->end - inbox->start;
    bool is_small = buffered < SMALL_MESSAGE_BYTES;
    /* A plain read, so that the kernel drops any descriptors that a peer sends unasked. */
    char bytes[READ_BYTES];
    ssize_t size = read(socket, bytes, is_small ? SMALL_MESSAGE_BYTES - buffered : sizeof bytes);
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR) ? RECEIVED : RECEIVED_END;
    if (is_small)
        account_take(account, RESOURCE_INPUT, (size_t)size);
    else if (!account_charge(account, RESOURCE_INPUT, (size_t)size, error))
        return RECEIVED_TOO_MUCH;
    if (!append(inbox, bytes, (size_t)size)) {
        account_refund(account, RESOURCE_INPUT, (size_t)size);
        mp_error_set(error, MP_NO_MEMORY, MP_NO_INDEX, "the daemon is out of memory");
        return RECEIVED_TOO_MUCH;
    }
    return RECEIVED;
}

static char *copy_of(const char *bytes, size_t size)
{
    return size ? memcpy(must_allocate(size), bytes, size) : NULL;
}

enum mp_frame_state inbox_take(struct inbox *inbox, struct message *message, struct mp_error *error)
{
    if (inbox->start == inbox->end)
        return MP_FRAME_PARTIAL;
    char *first = inbox->bytes + inbox->start;
    enum mp_frame_state state =
        mp_frame_scan(&inbox->frame, first, inbox->end - inbox->start, error);
    if (state != MP_FRAME_WHOLE)
        return state;

    size_t size = inbox->frame.size, rest = inbox->end - inbox->start - size;
    if (size > SMALL_MESSAGE_BYTES || (rest == 0 && inbox->start == 0)) {
        /* The message keeps the allocation. What follows it came with the last read, so is small.
         */
        *message = (struct message){inbox->bytes, first, size};
        *inbox =
            (struct inbox){.bytes = copy_of(first + size, rest), .end = rest, .capacity = rest};
        return state;
    }
    char *copy = copy_of(first, size);
    *message = (struct message){copy, copy, size};
    inbox->start += size;
    inbox->frame = (struct mp_frame){0};
    if (rest == 0) {
        free(inbox->bytes);
        *inbox = (struct inbox){0};
    }
    return state;
}

void inbox_clear(struct inbox *inbox, struct account *account)
{
    account_refund(account, RESOURCE_INPUT, inbox->end - inbox->start);
    free(inbox->bytes);
    *inbox = (struct inbox){0};
}

void message_clear(struct message *message, struct account *account)
{
    account_refund(account, RESOURCE_INPUT, message->size);
    free(message->allocation);
    *message = (struct message){0};
}
