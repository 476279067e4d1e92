/* A row of numbers that can be raised, and asked for its highest, a range at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct excess {
    struct span *tree;
    size_t leaves;
};

/* All start as 0. Free `tree`. */
bool excess_init(struct excess *excess, size_t count);
/* Both take the places [first, end), and logarithmic time. An empty range's highest is 0. */
void excess_add(struct excess *excess, size_t first, size_t end, int64_t amount);
int64_t excess_highest(const struct excess *excess, size_t first, size_t end);
/* Whether any is above 0. */
bool excess_remains(const struct excess *excess);
