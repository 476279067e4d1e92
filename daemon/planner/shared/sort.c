#include "daemon/planner/shared/sort.h"

#include <stdbool.h>
#include <string.h>

enum {
    KEY_BITS = 64,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

static void sort_by_digit(const struct sort_item *from, struct sort_item *to, size_t count,
                          unsigned shift)
{
    uint32_t next[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS]++;
    for (uint32_t digit = 0, before = 0; digit < DIGITS; digit++) {
        uint32_t with_digit = next[digit];
        next[digit] = before;
        before += with_digit;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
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

    struct sort_item *from = items, *to = items + count;
    for (unsigned shift = 0; shift < KEY_BITS && varying >> shift != 0; shift += DIGIT_BITS) {
        shift += (unsigned)__builtin_ctzll(varying >> shift);
        sort_by_digit(from, to, count, shift);
        struct sort_item *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
