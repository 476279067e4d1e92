/* One tensor, op or chain of a graph file. It is held until its end, as keys come in any order. */
#pragma once

#include "client/ctl/formats/input.h"

/* What may stand at a place in the file. */
enum shape {
    NUMBER,
    POSITIVE,
    ID,
    POOL,
    TYPE,
    KIND,
    ORDER,
    GRAPH,
    TENSOR,
    OP,
    TENSORS,
    OPS,
    IDS,
    SIZES,
    PAIR,
    PAIRS,
    OVERLAP,
    OVERLAPS,
    CHAIN,
    CHAINS
};

/* The rows of graph_keys that code asks for by name. */
enum named_key {
    KEY_TENSORS,
    KEY_OPS,
    KEY_CONTIGUOUS,
    KEY_ORDER,
    KEY_ALIGNMENT,
    KEY_ELEMENT_SIZE,
    KEY_ID,
    KEY_SIZE,
    KEY_KIND,
    KEY_VIEW_OF,
    KEY_VIEW_OFFSET,
    KEY_POOL,
    KEY_ACCESSES,
    KEY_TYPE,
};

struct graph_value {
    unsigned key;    /* a row of graph_keys */
    uint64_t number; /* for an id, where it starts in the record's text */
};

/* All zero is empty. */
struct graph_record {
    size_t line;
    struct graph_value *values;
    size_t count, capacity;
    struct strings text;
};

#define IN(shape) (1U << (shape))

struct graph_key {
    const char *name;
    size_t length;
    unsigned places; /* IN(GRAPH), IN(TENSOR) or IN(OP) */
    enum shape shape;

    /* Unless it is named, one of these takes each of its items, for the tensor or op at `index`. */
    void (*text)(memplan_problem *problem, size_t index, const char *text);
    void (*number)(memplan_problem *problem, size_t index, uint64_t number);
    /* Returns how many values it took, from `at` on; or 0, with a message. */
    size_t (*values)(struct input *input, size_t index, const struct graph_record *record,
                     size_t at);
};
/* Ends with a NULL name. */
extern const struct graph_key graph_keys[];

void record_restart(struct graph_record *record, size_t line);
void record_clear(struct graph_record *record);
bool record_add(struct graph_record *record, unsigned key, uint64_t number);
/* The key's first value, or MEMPLAN_NONE; and the same for an id, or NULL. */
uint64_t record_number(const struct graph_record *record, enum named_key key);
const char *record_id(const struct graph_record *record, enum named_key key);

/* Once the graph's own alignment is known: joins it with the sizes of elements. */
bool align_to_elements(struct input *input);

/* Each hands a whole record to the input's problem. */
bool add_tensor(struct input *input, const struct graph_record *record);
bool add_op(struct input *input, const struct graph_record *record);
bool add_chain(struct input *input, const struct graph_record *record);
