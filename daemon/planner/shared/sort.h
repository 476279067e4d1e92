/* A stable radix sort, several times faster than qsort on the planner's large inputs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Without padding, a sort moves a quarter less. */
struct __attribute__((packed, aligned(4))) sort_item {
    uint64_t key;
    uint32_t index;
};

/* Sorts by rising key. `items` holds 2 * count entries: the second half is scratch. */
void sort_items(struct sort_item *items, size_t count);
