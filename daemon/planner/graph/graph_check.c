#include "daemon/planner/graph/graph_check.h"

#include "daemon/planner/graph/dependencies.h"
#include "proto/array.h"
#include "proto/limits.h"

#include <inttypes.h>

static bool check_size(const struct graph *graph, struct mp_error *error)
{
    if (graph_is_concurrent(graph) && (graph->op_count > MP_MAX_CONCURRENT_OPS ||
                                       graph->buffer_count > MP_MAX_CONCURRENT_BUFFERS))
        return mp_fail(
            error, MP_TOO_LARGE,
            "the order \"%s\" takes at most %d ops and %d buffers, and this graph has %zu and %zu; "
            "use \"listed\" or \"best\"",
            mp_order_names[graph->order], MP_MAX_CONCURRENT_OPS, MP_MAX_CONCURRENT_BUFFERS,
            graph->op_count, graph->buffer_count);
    uint64_t total = 0;
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        if (buffer->view_of == GRAPH_NONE && buffer->kind != MP_EXTERNAL &&
            (__builtin_add_overflow(total, buffer->size + buffer->alignment - 1, &total) ||
             total > MP_MAX_NUMBER))
            return mp_fail_at(
                error, MP_INVALID, i,
                "tensor %s: the sum of the sizes overflows; the limit is 2^63 - 1 bytes",
                graph_quote(graph, i).text);
    }
    return true;
}

/* The tensor that it is a view of has its base already. */
static bool settle_view(struct graph *graph, uint32_t index, struct mp_error *error)
{
    struct graph_buffer *view = &graph->buffers[index];
    const struct graph_buffer *outer = &graph->buffers[view->view_of];
    if (view->view_offset + view->size > outer->size)
        return mp_fail_at(error, MP_INVALID, index,
                          "view %s lies outside %s: it ends at byte %" PRIu64 " of %" PRIu64,
                          graph_quote(graph, index).text, graph_quote(graph, view->view_of).text,
                          view->view_offset + view->size, outer->size);
    view->base = outer->base;
    view->base_offset = outer->base_offset + view->view_offset;
    if (view->kind == MP_EXTERNAL && graph->buffers[view->base].kind != MP_EXTERNAL)
        return mp_fail_at(error, MP_INVALID, index,
                          "view %s cannot be external, since its base %s is not",
                          graph_quote(graph, index).text, graph_quote(graph, view->base).text);
    return true;
}

static bool find_bases(struct graph *graph, struct mp_error *error)
{
    MP_AUTO_FREE uint32_t *path = mp_new_array(graph->tensor_count, sizeof *path);
    if (!path)
        return mp_fail_allocation(error);
    struct graph_buffer *buffers = graph->buffers;
    for (uint32_t i = 0; i < graph->buffer_count; i++)
        buffers[i].base = buffers[i].view_of == GRAPH_NONE ? i : GRAPH_NONE;
    for (uint32_t i = 0; i < graph->tensor_count; i++) {
        size_t depth = 0;
        for (uint32_t at = i; buffers[at].base == GRAPH_NONE; at = buffers[at].view_of) {
            if (depth == graph->tensor_count)
                return mp_fail_at(error, MP_INVALID, at, "the views form a cycle through %s",
                                  graph_quote(graph, at).text);
            path[depth++] = at;
        }
        while (depth > 0)
            if (!settle_view(graph, path[--depth], error))
                return false;
        enum mp_kind kind = buffers[i].kind;
        buffers[buffers[i].base].from_start |= kind == MP_INPUT || kind == MP_PERSISTENT;
        buffers[buffers[i].base].to_end |= kind == MP_OUTPUT || kind == MP_PERSISTENT;
    }
    return true;
}

static bool find_producers(struct graph *graph, struct mp_error *error)
{
    for (size_t i = 0; i < graph->buffer_count; i++)
        graph->buffers[i].producer = GRAPH_NONE;
    for (uint32_t op = 0; op < graph->op_count; op++) {
        MP_FOR_LIST (i, &graph->outputs, op) {
            uint32_t other = graph->buffers[i].producer;
            if (other != GRAPH_NONE)
                return mp_fail_at(error, MP_INVALID, i,
                                  "tensor %s is produced twice: by op %s and by op %s",
                                  graph_quote(graph, i).text, graph_quote_op(graph, other).text,
                                  graph_quote_op(graph, op).text);
            graph->buffers[i].producer = op;
        }
        MP_FOR_LIST (i, &graph->workspaces, op)
            graph->buffers[i].producer = op;
    }
    return true;
}

/* Something must fill whatever is read, by an op or by the caller at the end. */
static bool check_filled(const struct graph *graph, struct mp_error *error)
{
    MP_AUTO_FREE bool *filled = mp_new_array(graph->buffer_count, sizeof *filled);
    if (!filled)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const struct graph_buffer *buffer = &graph->buffers[i];
        filled[buffer->base] |=
            buffer->producer != GRAPH_NONE || buffer->from_start || buffer->kind == MP_EXTERNAL;
    }
    for (size_t op = 0; op < graph->op_count; op++)
        MP_FOR_LIST (i, &graph->inputs, op)
            if (!filled[graph->buffers[i].base])
                return mp_fail_at(error, MP_INVALID, i,
                                  "op %s reads %s, which has no producer; if the caller fills it, "
                                  "give it the kind \"input\"",
                                  graph_quote_op(graph, op).text, graph_quote(graph, i).text);
    for (size_t i = 0; i < graph->buffer_count; i++)
        if (graph->buffers[i].to_end && !filled[i])
            return mp_fail_at(error, MP_INVALID, i, "output %s has no producer",
                              graph_quote(graph, i).text);
    return true;
}

static bool check_permissions(const struct graph *graph, const char *key,
                              const struct mp_lists *permissions, struct mp_error *error)
{
    if (permissions->item_count == 0)
        return true;
    MP_AUTO_FREE size_t *read_by = mp_new_array(graph->buffer_count, sizeof *read_by);
    if (!read_by)
        return mp_fail_allocation(error);
    for (size_t op = 0; op < graph->op_count; op++) {
        MP_FOR_LIST (i, &graph->inputs, op)
            read_by[i] = op + 1;
        struct mp_list pairs = mp_list_at(permissions, op);
        for (size_t k = 0; k < pairs.count; k += 2) {
            uint32_t output = pairs.items[k], input = pairs.items[k + 1];
            if (graph->buffers[output].producer != op || read_by[input] != op + 1)
                return mp_fail(
                    error, MP_INVALID,
                    "op %s: %s [%s, %s] must be one of its outputs, then one of its inputs",
                    graph_quote_op(graph, op).text, key, graph_quote(graph, output).text,
                    graph_quote(graph, input).text);
        }
    }
    return true;
}

/* Per base: the one tensor in it that the latest op to name any has named, or GRAPH_NONE. */
struct mention {
    uint32_t after_op, tensor;
};

static void note_mentions(const struct graph *graph, const struct mp_lists *role, uint32_t op,
                          struct mention *mentions)
{
    MP_FOR_LIST (i, role, op) {
        struct mention *mention = &mentions[graph->buffers[i].base];
        bool is_alone = mention->after_op != op + 1 || mention->tensor == i;
        *mention = (struct mention){op + 1, is_alone ? i : GRAPH_NONE};
    }
}

/* A lead says nothing of when the op reads or writes another tensor in either of the two bases. */
static bool drop_aliased_overlaps(struct graph *graph, struct mp_error *error)
{
    struct mp_lists *pairs = &graph->overlaps;
    if (pairs->item_count == 0)
        return true;
    MP_AUTO_FREE struct mention *mentions = mp_new_array(graph->buffer_count, sizeof *mentions);
    if (!mentions)
        return mp_fail_allocation(error);
    uint32_t at = 0, kept = 0;
    for (uint32_t op = 0; op < graph->op_count; op++) {
        note_mentions(graph, &graph->inputs, op, mentions);
        note_mentions(graph, &graph->outputs, op, mentions);
        for (; at < pairs->ends[op]; at += 2) {
            uint32_t output = pairs->items[at], input = pairs->items[at + 1];
            if (mentions[graph->buffers[output].base].tensor != output ||
                mentions[graph->buffers[input].base].tensor != input)
                continue;
            graph->leads[kept / 2] = graph->leads[at / 2];
            pairs->items[kept++] = output;
            pairs->items[kept++] = input;
        }
        pairs->ends[op] = kept;
    }
    pairs->item_count = kept;
    return true;
}

static bool find_users(struct graph *graph, struct mp_error *error)
{
    MP_AUTO_FREE size_t *used_by = mp_new_array(graph->buffer_count, sizeof *used_by);
    if (!used_by)
        return mp_fail_allocation(error);
    const struct mp_lists *const roles[] = {&graph->inputs, &graph->outputs, &graph->workspaces};
    for (size_t op = 0; op < graph->op_count; op++) {
        for (size_t role = 0; role < sizeof roles / sizeof(void *); role++) {
            MP_FOR_LIST (i, roles[role], op) {
                uint32_t base = graph->buffers[i].base;
                if (used_by[base] != op + 1)
                    mp_lists_add(&graph->uses, base);
                used_by[base] = op + 1;
            }
        }
        mp_lists_close(&graph->uses);
    }
    mp_lists_invert(&graph->users, &graph->uses, graph->buffer_count);
    return !graph->users.failed || mp_fail_allocation(error);
}

bool graph_check(struct graph *graph, struct mp_error *error)
{
    return check_size(graph, error) && find_bases(graph, error) && find_producers(graph, error) &&
           check_filled(graph, error) &&
           check_permissions(graph, "in_place", &graph->in_place, error) &&
           check_permissions(graph, "overlap", &graph->overlaps, error) &&
           drop_aliased_overlaps(graph, error) && find_users(graph, error) &&
           dependencies_resolve(graph, error);
}
