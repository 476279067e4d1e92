/* Many short lists of indexes in two arrays. */
#pragma once

#include "proto/array.h"
#include "proto/reader.h"
#include "proto/writer.h"

/* All zero is no lists. Running out of memory is remembered, so a builder checks `failed` once. */
struct mp_lists {
    uint32_t *ends; /* per list: where its items end */
    uint32_t *items;
    size_t count, item_count, capacity, item_capacity;
    bool failed;
};

struct mp_list {
    const uint32_t *items;
    size_t count;
};

static inline uint32_t mp_list_start(const struct mp_lists *lists, size_t index)
{
    return index ? lists->ends[index - 1] : 0;
}

static inline struct mp_list mp_list_at(const struct mp_lists *lists, size_t index)
{
    uint32_t first = mp_list_start(lists, index), count = lists->ends[index] - first;
    return (struct mp_list){count ? lists->items + first : NULL, count};
}

static inline uint32_t mp_list_item(const struct mp_lists *lists, size_t index, size_t position)
{
    return lists->items[mp_list_start(lists, index) + position];
}

/* Visits the items of one of the lists. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here
#define MP_FOR_LIST(item, lists, index)                                                  \
    for (uint32_t at_##item = (index) ? (lists)->ends[(index)-1] : 0, item = 0;          \
         at_##item < (lists)->ends[index] && ((item) = (lists)->items[at_##item], true); \
         at_##item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Adds an item to the list that mp_lists_close will end. */
static inline void mp_lists_add(struct mp_lists *lists, size_t item)
{
    if (MP_GROW(lists->items, lists->item_capacity, lists->item_count + 1))
        lists->items[lists->item_count++] = (uint32_t)item;
    else
        lists->failed = true;
}

static inline void mp_lists_close(struct mp_lists *lists)
{
    if (MP_GROW(lists->ends, lists->capacity, lists->count + 1))
        lists->ends[lists->count++] = (uint32_t)lists->item_count;
    else
        lists->failed = true;
}

/* Makes `count` lists, of which list j holds, in order, each i whose list holds j. */
void mp_lists_invert(struct mp_lists *inverse, const struct mp_lists *lists, size_t count);
void mp_lists_clear(struct mp_lists *lists);

void mp_put_lists(struct mp_writer *writer, const struct mp_lists *lists);
/* False unless there are `count` lists of items below `limit`, and the memory for them. */
bool mp_read_lists(const msgpack_object_array *array, size_t count, size_t limit,
                   struct mp_lists *lists);
