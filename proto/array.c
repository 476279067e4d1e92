#include "proto/array.h"

#include <string.h>

/* Not inline: the analyser does not understand MP_AUTO_FREE, and would report leaks. */
void *mp_new_array(size_t count, size_t item_size)
{
    return calloc(count ? count : 1, item_size);
}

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
