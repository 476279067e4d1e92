/* The lists and dicts of a pickle, as chains of nodes in one array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pickle_type {
    PICKLE_OTHER, /* or absent */
    PICKLE_INTEGER,
    PICKLE_WORD,
    PICKLE_LIST, /* or a tuple */
    PICKLE_DICT,
};

struct pickle_value {
    int64_t number; /* an integer, a word's place, or the node that heads a list or a dict */
    uint32_t next;  /* the node of the next item, or 0 */
    uint8_t type, key;
};

struct pickle_values {
    struct pickle_value *items;
    size_t count, capacity;
};

/* All zero is empty. Free `nodes.items`. */
struct pickle {
    const char *name; /* for messages */
    struct pickle_values nodes;
    struct pickle_value root;
};

/* These four say why they fail. */
bool pickle_add(const struct pickle *pickle, struct pickle_values *values,
                struct pickle_value value);
bool pickle_add_head(struct pickle *pickle, int64_t *head);
bool pickle_append(struct pickle *pickle, int64_t head, struct pickle_value item);
bool pickle_set(struct pickle *pickle, int64_t head, uint8_t key, struct pickle_value value);

/* These two give NULL after the last item. What is no list has none. */
const struct pickle_value *pickle_first(const struct pickle *pickle, struct pickle_value list);
const struct pickle_value *pickle_next(const struct pickle *pickle,
                                       const struct pickle_value *item);
struct pickle_value pickle_get(const struct pickle *pickle, struct pickle_value dict, int word);
