/* Arrays that grow. */
#pragma once

#include "client/ctl/base/message.h"

#include <stdlib.h>

/* The array with room for one more item. NULL, with a message, leaves it as it was. */
static inline void *make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t doubled = count > 0 ? 2 * count : 16;
    void *grown = reallocarray(items, doubled, item_size);
    if (grown)
        *capacity = doubled;
    else
        say("out of memory");
    return grown;
}
