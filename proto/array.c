#include "proto/array.h"

#include <string.h>

bool mp_grow(void *address, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *items;
    memcpy(&items, address, sizeof items);
    items = reallocarray(items, larger, item_size);
    if (!items)
        return false;
    memcpy(address, &items, sizeof items);
    *capacity = larger;
    return true;
}
