#include "proto/lists.h"

#include "proto/array.h"

void mp_lists_invert(struct mp_lists *inverse, const struct mp_lists *lists, size_t count)
{
    size_t items = lists->item_count;
    *inverse = (struct mp_lists){mp_new_array(count, sizeof(uint32_t)),
                                 mp_new_array(items, sizeof(uint32_t)),
                                 count,
                                 items,
                                 count,
                                 items};
    inverse->failed = lists->failed || !inverse->ends || !inverse->items;
    if (inverse->failed)
        return;
    /* Each list's `ends` starts at its beginning, and moves up as the list fills. */
    for (size_t k = 0; k < items; k++)
        if (lists->items[k] + 1 < count)
            inverse->ends[lists->items[k] + 1]++;
    for (size_t j = 1; j < count; j++)
        inverse->ends[j] += inverse->ends[j - 1];
    for (size_t i = 0; i < lists->count; i++)
        MP_FOR_LIST (j, lists, i)
            inverse->items[inverse->ends[j]++] = (uint32_t)i;
}

void mp_lists_clear(struct mp_lists *lists)
{
    free(lists->ends);
    free(lists->items);
    *lists = (struct mp_lists){0};
}

void mp_put_lists(struct mp_writer *writer, const struct mp_lists *lists)
{
    writer->failed |= lists->failed;
    mp_put_array(writer, 2);
    mp_put_words(writer, lists->ends, lists->count);
    mp_put_words(writer, lists->items, lists->item_count);
}

bool mp_read_lists(const msgpack_object_array *array, size_t count, size_t limit,
                   struct mp_lists *lists)
{
    msgpack_object_bin ends, items;
    if (array->size != 2 || !mp_read_value(&array->ptr[0], MP_BYTES, &ends) ||
        !mp_read_value(&array->ptr[1], MP_BYTES, &items))
        return false;
    size_t total = items.size / sizeof *lists->items;
    *lists = (struct mp_lists){
        mp_read_words(ends, count), mp_read_words(items, total), count, total, count, total};
    if (!lists->ends || !lists->items)
        return false;
    for (size_t i = 1; i < count; i++)
        if (lists->ends[i] < lists->ends[i - 1])
            return false;
    for (size_t k = 0; k < total; k++)
        if (lists->items[k] >= limit)
            return false;
    return total == (count ? lists->ends[count - 1] : 0);
}
