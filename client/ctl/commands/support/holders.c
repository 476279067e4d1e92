#include "client/ctl/commands/support/holders.h"

#include <stdlib.h>

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;
    if (a->region != b->region)
        return a->region < b->region ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

bool holders_init(struct holders *holders, memplan_table *table)
{
    size_t count = memplan_table_rows(table);
    *holders = (struct holders){table, calloc(count + 1, sizeof *holders->items), count};
    if (!holders->items)
        return false;
    for (size_t row = 0; row < count; row++)
        holders->items[row] = (struct holder){memplan_table_number(table, row, "id"),
                                              memplan_table_number(table, row, "pid"),
                                              memplan_table_text(table, row, "command")};
    qsort(holders->items, count, sizeof *holders->items, compare_holders);
    return true;
}

void holders_clear(struct holders *holders)
{
    memplan_table_free(holders->table);
    free(holders->items);
}

const struct holder *holders_of(const struct holders *holders, uint64_t region, size_t *count)
{
    size_t first = 0, end = holders->count;
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        if (holders->items[middle].region < region)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < holders->count && holders->items[end].region == region)
        end++;
    *count = end - first;
    return holders->items + first;
}
