/*
 * The leaders are the items of most traffic, as long as few of them are live at once. Each has a
 * seat while it lives, and a sweep keeps the least spill for every set of seats that stay.
 */
#include "daemon/planner/pools/leaders.h"

#include "daemon/planner/pools/room.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

enum {
    MOST_SEATS = 12,
    LEAST_SEATS = 4,
    BUDGET = 8000000, /* in sets, for all items */
    MOST_LOADS = 32,  /* of a leader */
};

struct table {
    const struct choosing *choosing;
    unsigned seats, taken; /* their number, and a bit for each that is in use */
    uint32_t items[MOST_SEATS], ends[MOST_SEATS];
    uint64_t *spills, *bytes; /* per set; a spill is MP_NONE if the set cannot stay */
};

static void sit_down(struct table *table, uint32_t item)
{
    unsigned seat = (unsigned)__builtin_ctz(~table->taken), bit = 1U << seat;
    uint64_t traffic = table->choosing->choice->items[item].traffic;
    table->items[seat] = item;
    table->ends[seat] = span_of_item(table->choosing, item).end;
    for (unsigned set = 0; set <= table->taken; set++) {
        if (set & ~table->taken)
            continue;
        table->spills[set | bit] = table->spills[set];
        table->spills[set] += table->spills[set] == MP_NONE ? 0 : traffic;
    }
    table->taken |= bit;
}

static void dismiss_ended(struct table *table, size_t section)
{
    for (unsigned seat = 0; seat < table->seats; seat++) {
        unsigned bit = 1U << seat;
        if (!(table->taken & bit) || table->ends[seat] > section)
            continue;
        table->taken ^= bit;
        for (unsigned set = 0; set <= table->taken; set++)
            if (!(set & ~table->taken))
                table->spills[set] = smaller(table->spills[set], table->spills[set | bit]);
    }
}

static uint64_t bytes_in(const struct choosing *choosing, uint32_t item, size_t section)
{
    uint64_t bytes = 0;
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++)
        if (l->piece.first <= section && section < l->piece.end)
            bytes += choosing->choice->parts->buffers[l->part].size;
    return bytes;
}

static void rule_out(struct table *table, size_t section, uint64_t room)
{
    for (unsigned seat = 0; table->taken >> seat != 0; seat++) {
        unsigned bit = 1U << seat;
        uint64_t own =
            table->taken & bit ? bytes_in(table->choosing, table->items[seat], section) : 0;
        for (unsigned set = 0; set < bit; set++) {
            table->bytes[set | bit] = table->bytes[set] + own;
            if (table->bytes[set | bit] > room)
                table->spills[set | bit] = MP_NONE;
        }
    }
}

/* Leaves the leaders in `order`, by their first sections, and returns their number. */
static size_t pick(const struct table *table, struct room *seats_left, struct sort_item *order)
{
    const struct choosing *choosing = table->choosing;
    size_t count = 0, picked = 0;
    for (uint32_t item = 0; item < choosing->choice->item_count; item++) {
        ptrdiff_t loads = loads_end(choosing, item) - loads_begin(choosing, item);
        if (is_allowed(choosing, item, 0) && has_choice(choosing, item) && loads > 0 &&
            loads <= MOST_LOADS)
            order[count++] = (struct sort_item){~choosing->choice->items[item].traffic, item};
    }
    sort_items(order, count);
    for (size_t k = 0; k < count; k++) {
        struct piece span = span_of_item(choosing, order[k].index);
        if (room_least_in(seats_left, span) + table->seats > 0) {
            room_add(seats_left, span, -1);
            order[picked++] = (struct sort_item){span.first, order[k].index};
        }
    }
    sort_items(order, picked);
    return picked;
}

bool leaders_find_spill(const struct choosing *choosing, const uint64_t *required, uint64_t *spill,
                        struct mp_error *error)
{
    const struct sections *sections = &choosing->whole.sections;
    uint64_t capacity = choosing->choice->pools->items[0].capacity;
    struct table table = {choosing, MOST_SEATS};
    while (table.seats >= LEAST_SEATS && sections->piece_count << table.seats > BUDGET)
        table.seats--;
    *spill = 0;
    if (table.seats < LEAST_SEATS || sections->count == 0)
        return true;
    MP_AUTO_FREE struct sort_item *order =
        mp_new_array(2 * choosing->choice->item_count, sizeof *order);
    MP_AUTO_FREE uint64_t *spills = mp_new_array((size_t)1 << table.seats, sizeof *spills);
    MP_AUTO_FREE uint64_t *bytes = mp_new_array((size_t)1 << table.seats, sizeof *bytes);
    struct room seats_left;
    if (!order || !spills || !bytes || !room_init(&seats_left, sections->count))
        return mp_fail_allocation(error);
    size_t count = pick(&table, &seats_left, order);
    free(seats_left.nodes);

    table.spills = spills;
    table.bytes = bytes;
    for (size_t s = 0, next = 0; s < sections->count; s++) {
        for (; next < count && order[next].key == s; next++)
            sit_down(&table, order[next].index);
        if (sections->load[s] > capacity)
            rule_out(&table, s, surplus(capacity, required[s]));
        dismiss_ended(&table, s + 1);
    }
    *spill = spills[0];
    return true;
}
