/* A graph of ops, with ids resolved to indexes. */
#pragma once

#include "proto/graph_terms.h"
#include "proto/lists.h"
#include "proto/names.h"

#define GRAPH_NONE UINT32_MAX

/* A tensor or a workspace. A workspace is a temporary whose producer is its op. */
struct graph_buffer {
    uint64_t size, alignment;
    uint64_t element_size; /* only for the reader, which makes the alignment a multiple of it */
    enum mp_kind kind;
    uint32_t view_of; /* or GRAPH_NONE */
    uint64_t view_offset;

    /* Set by graph_check. */
    uint32_t producer; /* an op, or GRAPH_NONE */
    uint32_t base;     /* the outermost tensor that it lies in: itself, unless it is a view */
    uint64_t base_offset;
    bool from_start, to_end; /* for a base: by its own kind, or that of any view of it */
};

struct graph {
    enum mp_order order;
    size_t buffer_count, tensor_count, op_count; /* the tensors come first, then the workspaces */
    struct graph_buffer *buffers;
    struct mp_names ids, op_ids;
    struct mp_lists chains; /* `contiguous` */

    /* Per op. They hold buffers as given, views and repeats included. */
    struct mp_lists inputs, outputs, workspaces, shape_inputs;
    struct mp_lists in_place; /* an output of the op, then an input of it, and so on */
    struct mp_lists overlaps; /* likewise; graph_check drops those that no plan may use */
    uint64_t *leads;          /* per pair of `overlaps`, through all the ops */
    struct mp_lists after;    /* ops */
    uint64_t *streams;

    /* Set by graph_check. None has repeats. */
    struct mp_lists needs; /* per op: its `after`, and the producers of what it reads */
    struct mp_lists uses;  /* per op: the bases of its inputs, outputs and workspaces */
    struct mp_lists users; /* per buffer: the inverse, so empty for a view */
    uint32_t *sequence;    /* every op after those it needs: as listed, wherever that is possible */
};

void graph_clear(struct graph *graph);

/* Permits the output to start at least `lead` bytes below the input. Either may be a view. */
struct graph_overlap {
    uint32_t output, input;
    uint64_t lead;
};

static inline size_t graph_overlap_count(const struct graph *graph, size_t op)
{
    return graph->overlaps.item_count ? mp_list_at(&graph->overlaps, op).count / 2 : 0;
}

static inline struct graph_overlap graph_overlap_at(const struct graph *graph, size_t op,
                                                    size_t index)
{
    size_t at = mp_list_start(&graph->overlaps, op) + 2 * index;
    const uint32_t *pair = &graph->overlaps.items[at];
    return (struct graph_overlap){pair[0], pair[1], graph->leads[at / 2]};
}

/* The most of the output's base that can lie at or above the start of the input's. */
static inline uint64_t graph_overlap_reach(const struct graph *graph, struct graph_overlap overlap)
{
    const struct graph_buffer *output = &graph->buffers[overlap.output];
    uint64_t reach = graph->buffers[output->base].size - output->base_offset +
                     graph->buffers[overlap.input].base_offset;
    return reach > overlap.lead ? reach - overlap.lead : 0;
}

/* An op's permissions are numbered together: those of `in_place`, then its overlaps. */
static inline size_t graph_permission_count(const struct graph *graph, size_t op)
{
    return mp_list_at(&graph->in_place, op).count / 2 + graph_overlap_count(graph, op);
}

/* One of `in_place` has a lead of 0. */
static inline struct graph_overlap graph_permission_at(const struct graph *graph, size_t op,
                                                       size_t index)
{
    struct mp_list pairs = mp_list_at(&graph->in_place, op);
    return index < pairs.count / 2
               ? (struct graph_overlap){pairs.items[2 * index], pairs.items[2 * index + 1], 0}
               : graph_overlap_at(graph, op, index - pairs.count / 2);
}

/* A copy that borrows all its memory from the graph. */
static inline struct graph graph_without_overlaps(const struct graph *graph)
{
    struct graph plain = *graph;
    plain.overlaps = (struct mp_lists){0};
    return plain;
}

/* Whether ops may run at the same time. */
static inline bool graph_is_concurrent(const struct graph *graph)
{
    return graph->order == MP_STREAMS || graph->order == MP_ANY;
}

/* Whether it is neither a view nor external. It may still be empty. */
static inline bool graph_owns_bytes(const struct graph *graph, size_t buffer)
{
    return graph->buffers[buffer].base == buffer && graph->buffers[buffer].kind != MP_EXTERNAL;
}

static inline struct mp_quoted graph_quote(const struct graph *graph, size_t buffer)
{
    return mp_quote(mp_name(&graph->ids, buffer));
}

static inline struct mp_quoted graph_quote_op(const struct graph *graph, size_t op)
{
    return mp_quote(mp_name(&graph->op_ids, op));
}
