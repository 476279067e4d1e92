#include "daemon/plans/plan_cost.h"

#include "proto/limits.h"
#include "proto/numbers.h"

#include <msgpack.h>

enum {
    FIXED_BYTES = 256 << 10,
    /* The message, the decoded ids, and the plan with its digest's input. */
    COPIES_OF_TEXT = 4,
    BYTES_PER_PIECE = 200,
    BYTES_PER_GRAPH_ITEM = 200,
    /* Where ops run at once, tables have a bit for each pair of them, or of an op and a buffer. */
    PAIRS_PER_BYTE = 3,
    ORDERING_BYTES = 8 << 20,

    /* Choosing pools keeps its own tables, and a copy of the buffers for the pool that it packs. */
    POOLING_BYTES = 8 << 20,
    POOLING_BYTES_PER_PIECE = 400,

    /* First-fit's lists of ranges and its sieve. With gaps, few of the ranges merge. */
    FIT_BYTES_PER_BUFFER = 600,
    FIT_BYTES_PER_GAP = 1800,

    /* A search lists the pieces that are live in each section, and each lane logs its changes. */
    LIVE_BYTES_PER_PAIR = 8,
    MOST_LIVE_BYTES = 48 << 20,
    LOG_BYTES_PER_PAIR = 512,
    MOST_LOG_BYTES = 16 << 20,
    LANE_BYTES_PER_PIECE = 200,
    MOST_PIECES_FOR_ALL_LANES = 100000,
    MOST_BUFFERS_SEARCHED_WITHOUT_A_CLOCK = 400000,
    ALL_LANES = 8,
    FEWER_LANES = 4,
};

static uint64_t search_cost(uint64_t pieces, bool is_timed, unsigned threads)
{
    uint64_t lanes = pieces <= MOST_PIECES_FOR_ALL_LANES ? ALL_LANES : FEWER_LANES;
    uint64_t pairs = pieces * pieces;
    uint64_t lane =
        smaller(LOG_BYTES_PER_PAIR * pairs, MOST_LOG_BYTES) + LANE_BYTES_PER_PIECE * pieces;
    return smaller(LIVE_BYTES_PER_PAIR * pairs, MOST_LIVE_BYTES) +
           larger(lanes, is_timed ? threads : 0) * lane;
}

static uint64_t graph_cost(const struct plan_shape *shape, uint64_t buffers)
{
    uint64_t ops = smaller(shape->ops, MP_MAX_CONCURRENT_OPS);
    uint64_t pairs = ops * (ops + smaller(buffers, MP_MAX_CONCURRENT_BUFFERS));
    return ORDERING_BYTES + BYTES_PER_GRAPH_ITEM * (buffers + shape->ops) +
           (shape->is_concurrent ? pairs / PAIRS_PER_BYTE : 0);
}

uint64_t plan_cost(const struct plan_shape *shape, unsigned threads)
{
    uint64_t buffers = smaller(shape->buffers, MP_MAX_BUFFERS);
    uint64_t pieces = buffers + smaller(shape->gaps, MP_MAX_GAPS);
    uint64_t searched = pieces;
    /* A graph's buffers may be bundled into fewer, and a pool has only some. */
    bool may_shrink = shape->is_graph || shape->has_pools;
    bool searches = shape->may_search && (shape->is_timed || may_shrink ||
                                          buffers <= MOST_BUFFERS_SEARCHED_WITHOUT_A_CLOCK);
    if (!shape->is_timed && may_shrink)
        searched = smaller(pieces, MOST_BUFFERS_SEARCHED_WITHOUT_A_CLOCK);
    uint64_t fit = FIT_BYTES_PER_BUFFER * buffers + FIT_BYTES_PER_GAP * (pieces - buffers);
    /* First-fit has let go of its memory before a search begins, or the other way round. */
    return FIXED_BYTES + sizeof(msgpack_object) * shape->values +
           COPIES_OF_TEXT * (shape->bytes + shape->derived_id_bytes) + BYTES_PER_PIECE * pieces +
           (shape->is_graph ? graph_cost(shape, buffers) : 0) +
           (shape->has_pools ? POOLING_BYTES + POOLING_BYTES_PER_PIECE * pieces : 0) +
           larger(fit, searches ? search_cost(searched, shape->is_timed, threads) : 0);
}
