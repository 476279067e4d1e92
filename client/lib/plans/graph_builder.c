/* The calls that build a graph. Each hands its arguments to add_item, under a key. */
#include "client/lib/base/errors.h"
#include "client/lib/plans/problem_builder.h"
#include "proto/array.h"

#include <string.h>

_Static_assert((int)MEMPLAN_KIND_EXTERNAL == MP_EXTERNAL && (int)MEMPLAN_ORDER_BEST == MP_BEST &&
                   MEMPLAN_MAX_OPS == MP_MAX_OPS,
               "memplan.h repeats the protocol's terms");

/* For names that are not the buffers' own, so a failure blames no buffer. */
static bool add_name(memplan_problem *problem, struct mp_names *names, const char *id)
{
    if (mp_names_add(names, id, id ? strlen(id) : 0, &problem->failure))
        return true;
    problem->failure.buffer = MP_NO_INDEX;
    return false;
}

/* It becomes the last of the mentions. */
static bool mention(memplan_problem *problem, const char *id)
{
    return mp_given(id, "id", &problem->failure) && add_name(problem, &problem->graph.mentions, id);
}

static bool accept_op_change(memplan_problem *problem, size_t op, uint64_t number)
{
    const struct mp_names *ids = &problem->graph.op_ids;
    if (op >= ids->count)
        return mp_fail(&problem->failure, MP_INVALID,
                       "there is no op at index %zu; the graph has %zu", op, ids->count);
    return number <= MP_MAX_NUMBER ||
           mp_fail(&problem->failure, MP_INVALID,
                   "op %s: a number is negative or overflows; the limit is 2^63 - 1",
                   mp_quote(mp_name(ids, op)).text);
}

static bool link_item(memplan_problem *problem, struct mp_draft_record *record,
                      struct mp_draft_item item)
{
    struct mp_graph_draft *graph = &problem->graph;
    if (graph->item_count == MP_MAX_MESSAGE_ITEMS)
        return mp_fail(&problem->failure, MP_TOO_LARGE,
                       "the ops' lists have more than the %d values that a message may have",
                       MP_MAX_MESSAGE_ITEMS);
    if (!MP_GROW(graph->items, graph->item_capacity, graph->item_count + 1))
        return mp_fail_allocation(&problem->failure);
    uint32_t at = (uint32_t)graph->item_count++;
    graph->items[at] = item;
    if (record->first == MP_NO_ITEM)
        record->first = at;
    else
        graph->items[record->last].next = at & MP_NO_ITEM;
    record->last = at;
    return true;
}

/* Its key's form says which of these it has. */
struct item {
    const char *texts[2];
    uint64_t number;
};

/* `index` is a tensor's or an op's, as the key is. */
static inline bool add_item(memplan_problem *problem, size_t index, enum mp_graph_key key,
                            struct item item)
{
    if (!mp_accept_form(problem, MP_GRAPH) ||
        !(mp_is_op_key(key) ? accept_op_change : mp_accept_change)(problem, index, item.number))
        return false;
    struct mp_graph_draft *graph = &problem->graph;
    uint32_t first = (uint32_t)graph->mentions.count;
    for (unsigned i = 0; i < mp_key_forms[key].texts; i++)
        if (!mention(problem, item.texts[i]))
            return false;
    return link_item(problem, mp_is_op_key(key) ? &graph->ops[index] : &graph->tensors[index],
                     (struct mp_draft_item){item.number, first, MP_NO_ITEM, key});
}

size_t memplan_problem_add_tensor(memplan_problem *problem, const char *id, uint64_t size,
                                  memplan_kind kind)
{
    struct mp_buffer buffer = {.size = size};
    size_t index =
        mp_accept_form(problem, MP_GRAPH) ? mp_add_buffer(problem, id, buffer) : MEMPLAN_NO_INDEX;
    if (index == MEMPLAN_NO_INDEX)
        return index;
    struct mp_graph_draft *graph = &problem->graph;
    if ((unsigned)kind >= MP_KINDS)
        mp_fail_at(&problem->failure, MP_INVALID, index, "tensor %s: %d is not a memplan_kind",
                   mp_quote_buffer(&problem->content, index).text, (int)kind);
    else if (!MP_GROW(graph->tensors, graph->tensor_capacity, index + 1))
        mp_fail_allocation(&problem->failure);
    else
        graph->tensors[index] = (struct mp_draft_record){.first = MP_NO_ITEM};
    if (problem->failure.code == MP_OK && kind != MEMPLAN_KIND_TEMPORARY)
        add_item(problem, index, MP_TENSOR_KIND, (struct item){.texts = {mp_kind_names[kind]}});
    return problem->failure.code == MP_OK ? index : MEMPLAN_NO_INDEX;
}

void memplan_problem_set_view(memplan_problem *problem, size_t index, const char *of,
                              uint64_t offset)
{
    add_item(problem, index, MP_TENSOR_VIEW_OFFSET, (struct item){.number = offset});
    add_item(problem, index, MP_TENSOR_VIEW_OF, (struct item){.texts = {of}});
}

void memplan_problem_add_chain(memplan_problem *problem, const char *const *ids, size_t count)
{
    if (!mp_accept_form(problem, MP_GRAPH) || count == 0 ||
        !mp_given(ids, "list of ids", &problem->failure))
        return;
    struct mp_graph_draft *graph = &problem->graph;
    for (size_t i = 0; i < count; i++) {
        if (!mention(problem, ids[i]))
            return;
        mp_lists_add(&graph->chains, graph->mentions.count - 1);
    }
    mp_lists_close(&graph->chains);
    if (graph->chains.failed)
        mp_fail_allocation(&problem->failure);
}

void memplan_problem_set_order(memplan_problem *problem, memplan_order order)
{
    if (!mp_accept_form(problem, MP_GRAPH))
        return;
    if ((unsigned)order < MP_ORDERS)
        problem->graph.order = (enum mp_order)order;
    else
        mp_fail(&problem->failure, MP_INVALID, "%d is not a memplan_order", (int)order);
}

static bool add_op(memplan_problem *problem, const char *id)
{
    struct mp_graph_draft *graph = &problem->graph;
    size_t op = graph->op_ids.count;
    if (op == MP_MAX_OPS)
        return mp_fail(&problem->failure, MP_TOO_LARGE, "a graph may have at most %d ops",
                       MP_MAX_OPS);
    if (!MP_GROW(graph->ops, graph->op_capacity, op + 1))
        return mp_fail_allocation(&problem->failure);
    graph->ops[op] = (struct mp_draft_record){.first = MP_NO_ITEM};
    return add_name(problem, &graph->op_ids, id);
}

size_t memplan_problem_add_op(memplan_problem *problem, const char *id)
{
    bool added = mp_accept_form(problem, MP_GRAPH) && add_op(problem, id);
    return added ? problem->graph.op_ids.count - 1 : MEMPLAN_NO_INDEX;
}

void memplan_problem_add_input(memplan_problem *problem, size_t op, const char *tensor)
{
    add_item(problem, op, MP_OP_INPUTS, (struct item){.texts = {tensor}});
}

void memplan_problem_add_output(memplan_problem *problem, size_t op, const char *tensor)
{
    add_item(problem, op, MP_OP_OUTPUTS, (struct item){.texts = {tensor}});
}

void memplan_problem_add_workspace(memplan_problem *problem, size_t op, uint64_t size)
{
    add_item(problem, op, MP_OP_WORKSPACES, (struct item){.number = size});
}

void memplan_problem_add_shape_input(memplan_problem *problem, size_t op, const char *tensor)
{
    add_item(problem, op, MP_OP_SHAPE_INPUTS, (struct item){.texts = {tensor}});
}

void memplan_problem_add_in_place(memplan_problem *problem, size_t op, const char *output,
                                  const char *input)
{
    add_item(problem, op, MP_OP_IN_PLACE, (struct item){.texts = {output, input}});
}

void memplan_problem_add_overlap(memplan_problem *problem, size_t op, const char *output,
                                 const char *input, uint64_t lead)
{
    add_item(problem, op, MP_OP_OVERLAP, (struct item){{output, input}, lead});
}

void memplan_problem_add_after(memplan_problem *problem, size_t op, const char *earlier_op)
{
    add_item(problem, op, MP_OP_AFTER, (struct item){.texts = {earlier_op}});
}

void memplan_problem_set_op_type(memplan_problem *problem, size_t op, const char *type)
{
    add_item(problem, op, MP_OP_TYPE, (struct item){.texts = {type}});
}

void memplan_problem_set_element_size(memplan_problem *problem, size_t index, uint64_t bytes)
{
    add_item(problem, index, MP_TENSOR_ELEMENT_SIZE, (struct item){.number = bytes});
}

void memplan_problem_set_workspace_element_size(memplan_problem *problem, size_t op, uint64_t bytes)
{
    add_item(problem, op, MP_OP_ELEMENT_SIZE, (struct item){.number = bytes});
}

void memplan_problem_set_stream(memplan_problem *problem, size_t op, uint64_t stream)
{
    add_item(problem, op, MP_OP_STREAM, (struct item){.number = stream});
}

/* A buffer of a problem that is no graph has no items, but may have a pool and accesses too. */
static struct mp_pool_wish *wish_of_buffer(memplan_problem *problem, size_t index)
{
    struct mp_pool_wish *wish = mp_pool_draft_wish(&problem->pooling, index);
    if (!wish)
        mp_fail_allocation(&problem->failure);
    return wish;
}

void memplan_problem_set_pool(memplan_problem *problem, size_t index, const char *pool)
{
    if (!mp_accept_change(problem, index, 0))
        return;
    pool = pool ? pool : "";
    if (problem->form == MP_GRAPH) {
        add_item(problem, index, MP_TENSOR_POOL, (struct item){.texts = {pool}});
        return;
    }
    struct mp_pool_wish *wish = wish_of_buffer(problem, index);
    if (wish && add_name(problem, &problem->pooling.mentions, pool))
        wish->mention = problem->pooling.mentions.count - 1;
}

void memplan_problem_set_accesses(memplan_problem *problem, size_t index, uint64_t accesses)
{
    if (!mp_accept_change(problem, index, accesses))
        return;
    if (problem->form == MP_GRAPH) {
        add_item(problem, index, MP_TENSOR_ACCESSES, (struct item){.number = accesses});
        return;
    }
    struct mp_pool_wish *wish = wish_of_buffer(problem, index);
    if (wish)
        wish->accesses = accesses;
}
