/* What a graph has besides its tensors' ids, sizes and alignments, which the problem holds. */
#pragma once

#include "proto/graph_keys.h"
#include "proto/graph_terms.h"
#include "proto/lists.h"
#include "proto/problem.h"

/* Ends a list of items. It is above MP_MAX_MESSAGE_ITEMS, and fits in `next`. */
#define MP_NO_ITEM ((1U << 26) - 1)

/* An item of any key. Those of a tensor or an op are linked, since they may be added at any time.
 */
struct mp_draft_item {
    uint64_t number;
    uint32_t mention; /* the first of its texts */
    unsigned next : 26, key : 6;
};

/* A tensor or an op. Of a key that is no list, the last item counts. */
struct mp_draft_record {
    uint32_t first, last;
};

/* All zero is empty. */
struct mp_graph_draft {
    enum mp_order order;
    struct mp_names op_ids;
    struct mp_names mentions; /* the items' texts; the daemon resolves those that are ids */
    struct mp_lists chains;   /* of mentions */
    struct mp_draft_record *tensors, *ops;
    struct mp_draft_item *items;
    size_t item_count, tensor_capacity, op_capacity, item_capacity;
};

void mp_graph_draft_clear(struct mp_graph_draft *graph);
/* Writes the protocol's `graph`. */
void mp_put_graph_draft(struct mp_writer *writer, const struct mp_graph_draft *graph,
                        const struct mp_problem *tensors, uint64_t default_alignment);
