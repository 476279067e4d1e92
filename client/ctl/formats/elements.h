/*
 * What a model's tensors hold, as its importer says. client/import/graph.h is the other end.
 * For a trace, what allocated its buffers. For an offline plan, the ops that its rows lack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct elements {
    const char *label; /* or NULL */
    /* Only for the model's inputs and outputs: */
    char *type;
    uint64_t *shape; /* NULL if it varies */
    size_t rank;
};

struct placed_op {
    char *id, *type; /* the latter may be NULL */
    uint32_t *rows;  /* its outputs, then its inputs */
    size_t output_count, row_count;
};

/* One for each tensor of a model's graph. All zero is empty. */
struct element_list {
    struct elements *items;
    size_t count, capacity;
    void *labels; /* a search tree that holds each once */
    size_t label_count;
    char *kernels;         /* the only ones that the plan is safe with, or NULL */
    struct placed_op *ops; /* the first is step 1 */
    size_t op_count, op_capacity;
};

bool read_elements(struct element_list *list, FILE *file);
/* A copy that lasts as long as the list. NULL, with a message, on failure. */
const char *keep_label(struct element_list *list, const char *label);
/* Takes such a copy, and makes the list long enough. */
bool set_label(struct element_list *list, size_t index, const char *label);
void element_list_clear(struct element_list *list);

static inline bool has_labels(const struct element_list *list)
{
    return list->count > 0 && list->label_count > 0;
}

/* For any buffer of any input. */
static inline struct elements elements_of(const struct element_list *list, size_t index)
{
    return index < list->count ? list->items[index] : (struct elements){0};
}
