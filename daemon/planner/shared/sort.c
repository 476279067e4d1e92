#include "daemon/planner/shared/sort.h"

#include <stdbool.h>
#include <string.h>

enum {
    KEY_BITS = 64,
    /* Wide digits need fewer passes, but a count for each that only many items repay. */
    NARROW_BITS = 8,
    WIDE_BITS = 11,
    MANY_ITEMS = 4096,
};

static void sort_by_digit(const struct sort_item *from, struct sort_item *to, size_t count,
                          unsigned shift, unsigned bits)
{
    uint32_t next[1 << WIDE_BITS];
    uint32_t digits = 1U << bits;
    memset(next, 0, digits * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) & (digits - 1)]++;
    for (uint32_t digit = 0, before = 0; digit < digits; digit++) {
        uint32_t with_digit = next[digit];
        next[digit] = before;
        before += with_digit;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) & (digits - 1)]++] = from[i];
}

void sort_items(struct sort_item *items, size_t count)
{
    /* Steps and sizes use few of their 64 bits, and bits that all keys share need no pass. */
    uint64_t varying = 0;
    bool in_order = true;
    for (size_t i = 1; i < count; i++) {
        varying |= items[i].key ^ items[0].key;
        in_order &= items[i - 1].key <= items[i].key;
    }
    if (in_order)
        return;

    unsigned bits = count < MANY_ITEMS ? NARROW_BITS : WIDE_BITS;
    struct sort_item *from = items, *to = items + count;
    for (unsigned shift = 0; shift < KEY_BITS && varying >> shift != 0; shift += bits) {
        shift += (unsigned)__builtin_ctzll(varying >> shift);
        sort_by_digit(from, to, count, shift, bits);
        struct sort_item *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
