/* One tensor, op or chain of a graph file. It is held until its end, as keys come in any order. */
#pragma once

#include "client/ctl/formats/input.h"

enum graph_key {
    KEY_TENSORS,
    KEY_OPS,
    KEY_CONTIGUOUS,
    KEY_ORDER,
    KEY_ALIGNMENT,
    KEY_ID,
    KEY_SIZE,
    KEY_KIND,
    KEY_VIEW_OF,
    KEY_VIEW_OFFSET,
    KEY_INPUTS,
    KEY_OUTPUTS,
    KEY_WORKSPACES,
    KEY_SHAPE_INPUTS,
    KEY_IN_PLACE,
    KEY_STREAM,
    KEY_AFTER,
    KEY_COUNT
};

struct graph_value {
    enum graph_key key;
    uint64_t number; /* for an id, where it starts in the record's text */
};

/* All zero is empty. */
struct graph_record {
    size_t line;
    struct graph_value *values;
    size_t count, capacity;
    struct strings text;
};

void record_restart(struct graph_record *record, size_t line);
void record_clear(struct graph_record *record);
bool record_add(struct graph_record *record, enum graph_key key, uint64_t number);
/* The key's first value, or MEMPLAN_NONE; and the same for an id, or NULL. */
uint64_t record_number(const struct graph_record *record, enum graph_key key);
const char *record_id(const struct graph_record *record, enum graph_key key);

/* Each hands a whole record to the input's problem. */
bool add_tensor(struct input *input, const struct graph_record *record);
bool add_op(struct input *input, const struct graph_record *record);
bool add_chain(struct input *input, const struct graph_record *record);
