/* What a model's tensors hold, as its importer says. client/import/graph.h is the other end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct elements {
    /* Only for the model's inputs and outputs: */
    char *type;
    uint64_t *shape; /* NULL if it varies */
    size_t rank;
};

/* One for each tensor of a model's graph. All zero is empty. */
struct element_list {
    struct elements *items;
    size_t count, capacity;
};

bool read_elements(struct element_list *list, FILE *file);
void element_list_clear(struct element_list *list);

/* For any buffer of any input. */
static inline struct elements elements_of(const struct element_list *list, size_t index)
{
    return index < list->count ? list->items[index] : (struct elements){0};
}
