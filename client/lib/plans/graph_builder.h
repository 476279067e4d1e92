/* What a graph has besides its tensors' ids, sizes and alignments, which the problem holds. */
#pragma once

#include "proto/graph_terms.h"
#include "proto/lists.h"
#include "proto/problem.h"

/* No name, no entry. */
#define MP_ABSENT UINT32_MAX

/* An op's lists. */
enum mp_role {
    MP_ROLE_INPUT,
    MP_ROLE_OUTPUT,
    MP_ROLE_WORKSPACE,
    MP_ROLE_SHAPE_INPUT,
    MP_ROLE_IN_PLACE,
    MP_ROLE_AFTER,
    MP_ROLES
};

/* An op's entries are linked, since they may be added at any time. */
struct mp_op_entry {
    uint64_t value; /* a workspace's size, or a mention; in place, the first of two */
    uint32_t next;
    enum mp_role role;
};

struct mp_draft_op {
    uint64_t stream;
    uint32_t first, last;
};

struct mp_draft_tensor {
    uint64_t view_offset;
    uint32_t view_of; /* a mention */
    enum mp_kind kind;
};

/* All zero is empty. */
struct mp_graph_draft {
    enum mp_order order;
    struct mp_names op_ids;
    struct mp_names mentions; /* each use of an id; the daemon resolves them */
    struct mp_lists chains;   /* of mentions */
    struct mp_draft_tensor *tensors;
    struct mp_draft_op *ops;
    struct mp_op_entry *entries;
    size_t entry_count, tensor_capacity, op_capacity, entry_capacity;
};

void mp_graph_draft_clear(struct mp_graph_draft *graph);
/* Writes the protocol's `graph`. */
void mp_put_graph_draft(struct mp_writer *writer, const struct mp_graph_draft *graph,
                        const struct mp_problem *tensors, uint64_t default_alignment);
