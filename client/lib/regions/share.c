/* Sharing by content: the caller's memory is cut into pieces, and each is replaced by its twin. */
#include "client/lib/base/clock.h"
#include "client/lib/base/errors.h"
#include "client/lib/connection/options.h"
#include "client/lib/regions/twin.h"
#include "proto/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One piece at a time exists twice, and each costs a descriptor and one of the daemon's clients. */
enum {
    MAX_PIECES = 32,
    LEAST_PIECE_BYTES = 32 << 20,
    MAX_LABEL_BYTES = 200
};

struct memplan_share {
    struct mp_pages pages;
    size_t piece_size;
    size_t count; /* the first so many pieces are shared */
    memplan_region *twins[MAX_PIECES];
};

static struct mp_pages whole_pages(char *bytes, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)bytes % page;
    return size < lead ? (struct mp_pages){bytes, 0}
                       : (struct mp_pages){bytes + lead, (size - lead) / page * page};
}

static struct mp_pages piece_of(const memplan_share *share, size_t index)
{
    size_t offset = index * share->piece_size;
    return (struct mp_pages){share->pages.start + offset,
                             (size_t)smaller(share->piece_size, share->pages.size - offset)};
}

/* A long label is cut between two characters. */
static int label_length(const char *label)
{
    size_t length = strnlen(label, MAX_LABEL_BYTES);
    while (length > 0 && ((unsigned char)label[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

static bool share_pieces(memplan_share *share, memplan_connection *connection, const char *label,
                         const memplan_options *options, memplan_error **error)
{
    char title[MAX_LABEL_BYTES + 48];
    uint64_t wait_ms = options ? smaller(options->wait_ms, MP_MAX_NUMBER) : 0;
    const struct mp_twin_terms terms = {
        .connection = connection,
        .title = title,
        .wait_ends_at = mp_now_ms() + wait_ms,
        .earlier_cancellations = atomic_load(&connection->channel.cancellations),
        .keep = options && options->keep,
    };
    size_t total = (share->pages.size + share->piece_size - 1) / share->piece_size;
    for (; share->count < total; share->count++) {
        snprintf(title, sizeof title, "%.*s %zu/%zu", label_length(label), label, share->count + 1,
                 total);
        share->twins[share->count] =
            mp_share_with_twin(&terms, piece_of(share, share->count), error);
        if (!share->twins[share->count])
            return false;
    }
    return true;
}

/* Each piece's pages go before its tether, after which the bytes may be someone else's. */
static bool end_share(memplan_share *share, bool keep_bytes, memplan_error **error)
{
    struct mp_error failure;
    for (; share && share->count > 0; share->count--) {
        if (!mp_pages_make_ordinary(piece_of(share, share->count - 1), keep_bytes, &failure))
            return mp_outcome(false, &failure, error);
        memplan_release(share->twins[share->count - 1], NULL);
    }
    free(share);
    return true;
}

static bool check_range(const void *bytes, size_t size, struct mp_error *error)
{
    return size <= UINTPTR_MAX - (uintptr_t)bytes ||
           mp_fail(error, MP_INVALID, "%zu bytes from there pass the last address", size);
}

memplan_share *memplan_share_content(memplan_connection *connection, void *bytes, size_t size,
                                     const char *label, const memplan_options *options,
                                     memplan_error **error)
{
    struct mp_error failure;
    if (!mp_given(connection, "connection", &failure) || !mp_given(bytes, "memory", &failure) ||
        !mp_given(label, "label", &failure) || !check_range(bytes, size, &failure) ||
        !mp_channel_check_process(&connection->channel, &failure))
        return mp_report(error, &failure);
    struct mp_pages pages = whole_pages(bytes, size);
    if (pages.size > 0 && !mp_pages_check_ordinary(pages, &failure))
        return mp_report(error, &failure);
    memplan_share *share = malloc(sizeof *share);
    if (!share)
        return mp_refuse_allocation(error);
    uint64_t even_piece =
        align_up((pages.size + MAX_PIECES - 1) / MAX_PIECES, MP_MAPPING_ALIGNMENT);
    *share = (memplan_share){pages, (size_t)larger(even_piece, LEAST_PIECE_BYTES)};

    memplan_error *cause = NULL;
    bool shared = share_pieces(share, connection, label, options, &cause);
    /* Only now: while it waits for room, the daemon's queue must know what the client holds. */
    bool reachable = true;
    for (size_t k = 0; k < share->count; k++)
        reachable = mp_region_rest_on_tether(share->twins[k], reachable);
    /* Pieces that cannot be made private again still need their handle. */
    if (!shared && end_share(share, true, NULL)) {
        memplan_error_set(error, memplan_error_code(cause), memplan_error_message(cause));
        share = NULL;
    }
    memplan_error_free(cause);
    return share;
}

uint64_t memplan_share_size(const memplan_share *share)
{
    return share ? smaller((uint64_t)share->count * share->piece_size, share->pages.size) : 0;
}

bool memplan_unshare(memplan_share *share, memplan_error **error)
{
    return end_share(share, true, error);
}

bool memplan_unshare_discard(memplan_share *share, memplan_error **error)
{
    return end_share(share, false, error);
}
