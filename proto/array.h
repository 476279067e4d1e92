/* Growing arrays, and freeing at the end of a scope. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define MP_COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline void mp_free_pointer(void *address)
{
    free(*(void **)address);
}
#define MP_AUTO_FREE __attribute__((cleanup(mp_free_pointer)))

/* Zeroed, and not NULL for a count of 0, so that NULL always means out of memory. */
void *mp_new_array(size_t count, size_t item_size);

/* Makes room for `needed` items in the array whose pointer is at `address`. */
bool mp_grow(void *address, size_t *capacity, size_t needed, size_t item_size);
#define MP_GROW(array, capacity, needed) \
    ((needed) <= (capacity) || mp_grow(&(array), &(capacity), needed, sizeof *(array)))
