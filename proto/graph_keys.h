/* The keys of the protocol's `graph`. The library writes by this table, and the daemon reads by it.
 */
#pragma once

#include <stdbool.h>

/*
 * A key's value is one item, or a list of them. An item is some strings, or a number, or strings
 * and then a number. An item of several values is an array.
 */
struct mp_key_form {
    const char *name;
    unsigned texts;
    bool has_number, is_list, is_required;
    bool omits_zero;    /* since that is the default */
    const char *arrays; /* what messages call items that are arrays */
};

/* A tensor's or an op's keys follow its id, and are sent in this order. */
#define MP_GRAPH_KEYS(X)                                                                       \
    X(GRAPH_ORDER, "order", .texts = 1)                                                        \
    X(GRAPH_ALIGNMENT, "alignment", .has_number = true)                                        \
    X(GRAPH_TENSORS, "tensors", .is_list = true, .is_required = true)                          \
    X(GRAPH_OPS, "ops", .is_list = true, .is_required = true)                                  \
    X(GRAPH_CONTIGUOUS, "contiguous", .is_list = true, .arrays = "arrays of tensors' ids")     \
    X(TENSOR_ID, "id", .texts = 1, .is_required = true)                                        \
    X(TENSOR_SIZE, "size", .has_number = true, .is_required = true)                            \
    X(TENSOR_ALIGNMENT, "alignment", .has_number = true)                                       \
    X(TENSOR_ELEMENT_SIZE, "element_size", .has_number = true)                                 \
    X(TENSOR_KIND, "kind", .texts = 1)                                                         \
    X(TENSOR_VIEW_OF, "view_of", .texts = 1)                                                   \
    X(TENSOR_VIEW_OFFSET, "view_offset", .has_number = true)                                   \
    X(TENSOR_POOL, "pool", .texts = 1)                                                         \
    X(TENSOR_ACCESSES, "accesses", .has_number = true)                                         \
    X(OP_ID, "id", .texts = 1, .is_required = true)                                            \
    X(OP_TYPE, "type", .texts = 1)                                                             \
    X(OP_STREAM, "stream", .has_number = true, .omits_zero = true)                             \
    X(OP_INPUTS, "inputs", .texts = 1, .is_list = true)                                        \
    X(OP_OUTPUTS, "outputs", .texts = 1, .is_list = true)                                      \
    X(OP_WORKSPACES, "workspaces", .has_number = true, .is_list = true)                        \
    X(OP_ELEMENT_SIZE, "element_size", .has_number = true)                                     \
    X(OP_SHAPE_INPUTS, "shape_inputs", .texts = 1, .is_list = true)                            \
    X(OP_IN_PLACE, "in_place", .texts = 2, .is_list = true, .arrays = "[output, input] pairs") \
    X(OP_OVERLAP, "overlap", .texts = 2, .has_number = true, .is_list = true,                  \
      .arrays = "[output, input, lead] triples")                                               \
    X(OP_AFTER, "after", .texts = 1, .is_list = true)

#define MP_KEY_ENUMERATOR(key, ...) MP_##key,
enum mp_graph_key {
    MP_GRAPH_KEYS(MP_KEY_ENUMERATOR) MP_GRAPH_KEY_COUNT
};

#define MP_KEY_FORM(key, ...) {__VA_ARGS__},
static const struct mp_key_form mp_key_forms[MP_GRAPH_KEY_COUNT] = {MP_GRAPH_KEYS(MP_KEY_FORM)};

static inline bool mp_is_op_key(enum mp_graph_key key)
{
    return key >= MP_OP_ID;
}

/* How many values make an item. */
static inline unsigned mp_item_width(const struct mp_key_form *form)
{
    return form->texts + form->has_number;
}
