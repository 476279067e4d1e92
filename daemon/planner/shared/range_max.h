/* The largest value laid over each section. The tree has 2 * leaves entries, and starts as zero. */
#pragma once

#include "daemon/planner/shared/sections.h"
#include "proto/numbers.h"

static inline void range_max_raise(uint64_t *tree, size_t leaves, struct piece range,
                                   uint64_t value)
{
    for (size_t left = leaves + range.first, right = leaves + range.end; left < right;
         left = (left + 1) / 2, right /= 2) {
        if (left % 2)
            tree[left] = larger(tree[left], value);
        if (right % 2)
            tree[right - 1] = larger(tree[right - 1], value);
    }
}

/* Afterwards, section s has its value at tree[leaves + s]. */
static inline void range_max_finish(uint64_t *tree, size_t leaves)
{
    for (size_t node = 2; node < 2 * leaves; node++)
        tree[node] = larger(tree[node], tree[node / 2]);
}
