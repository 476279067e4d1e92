/*
 * A segment tree over the sections. A piece divides into a few nodes that it covers whole, and
 * overlaps their ancestors in part. It meets everything that touches the former and everything
 * that covers the latter. Ranges merge as they are added, so a solid stack is passed in one step.
 */
#include "daemon/planner/placers/occupancy.h"

#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    MOST_NODES = 64, /* of either kind for one piece: two on each level */
    MOST_LISTS = 3 * MOST_NODES,
    MOST_COARSE_RANGES = 16384,
    FEW_CURSORS = 128,
    MOST_RETURNS = 8, /* to the first list, in one climb */
    MOST_LIFTS = 16,  /* by one list in one climb */
};

struct range {
    uint64_t begin, end;
};

/* In rising order, with free bytes between them. */
struct ranges {
    struct range *items;
    uint32_t count, capacity;
};

struct node {
    struct ranges touching; /* pieces that were divided into this node or one below it */
    struct ranges covering; /* into this very node; not kept for leaves, where nobody asks */
};

struct division {
    size_t whole[MOST_NODES], partial[MOST_NODES];
    size_t whole_count, partial_count;
};

/* The ranges of one list that a search has yet to pass; never empty. */
struct cursor {
    const struct range *next, *end;
};

struct occupancy {
    const struct planning *planning;
    struct node *nodes;
    size_t leaves;
    unsigned levels; /* above the leaves. No piece fills a higher node, so those stay empty. */
    const struct mp_buffer *seeker; /* whom the cursors were opened for */
    struct cursor *cursors;
    size_t cursor_count, cursor_capacity;
    uint32_t *last_search; /* per node, so that a buffer's pieces read a shared ancestor once */
    uint32_t search;
    bool is_coarse;
};

struct occupancy *occupancy_new(const struct planning *planning)
{
    struct occupancy *occupancy = calloc(1, sizeof *occupancy);
    if (!occupancy)
        return NULL;
    occupancy->planning = planning;
    occupancy->leaves = leaves_for(planning->sections.count);
    for (size_t k = 0; k < planning->sections.piece_count; k++) {
        struct piece piece = planning->sections.pieces[k];
        while ((piece.end - piece.first) >> occupancy->levels > 1)
            occupancy->levels++;
    }
    occupancy->nodes = mp_new_array(2 * occupancy->leaves, sizeof *occupancy->nodes);
    occupancy->last_search = mp_new_array(occupancy->leaves, sizeof *occupancy->last_search);
    if (occupancy->nodes && occupancy->last_search)
        return occupancy;
    occupancy_free(occupancy);
    return NULL;
}

void occupancy_free(struct occupancy *occupancy)
{
    if (!occupancy)
        return;
    for (size_t i = 0; occupancy->nodes && i < 2 * occupancy->leaves; i++) {
        free(occupancy->nodes[i].touching.items);
        free(occupancy->nodes[i].covering.items);
    }
    free(occupancy->nodes);
    free(occupancy->cursors);
    free(occupancy->last_search);
    free(occupancy);
}

static void divide(const struct occupancy *occupancy, struct piece piece, struct division *division)
{
    size_t first = occupancy->leaves + piece.first, end = occupancy->leaves + piece.end;
    division->whole_count = division->partial_count = 0;
    for (size_t left = first, right = end; left < right; left = (left + 1) / 2, right /= 2) {
        if (left % 2)
            division->whole[division->whole_count++] = left;
        if (right % 2)
            division->whole[division->whole_count++] = right - 1;
    }
    for (unsigned level = 1; level <= occupancy->levels; level++) {
        size_t left = first >> level, right = (end - 1) >> level;
        bool starts_inside = left << level != first, ends_inside = (right + 1) << level != end;
        if (starts_inside)
            division->partial[division->partial_count++] = left;
        if (ends_inside && !(starts_inside && left == right))
            division->partial[division->partial_count++] = right;
    }
}

/* How many of the ranges end below `offset`. */
static size_t count_below(const struct range *items, size_t count, uint64_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (items[middle].end < offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The same for several lists in step, so that their cache misses overlap. */
static void count_each_below(struct ranges *const *lists, size_t count, uint64_t offset,
                             uint32_t *below)
{
    struct {
        const struct range *items;
        uint32_t list, low, left;
    } open[MOST_LISTS];
    size_t open_count = 0;
    for (uint32_t k = 0; k < count; k++) {
        const struct ranges *list = lists[k];
        below[k] = 0;
        open[open_count].items = list->items;
        open[open_count].list = k;
        open[open_count].low = 0;
        open[open_count].left = list->count;
        open_count += list->count > 0;
    }
    while (open_count > 0) {
        size_t kept = 0;
        for (size_t k = 0; k < open_count; k++) {
            uint32_t half = open[k].left / 2,
                     is_below = open[k].items[open[k].low + half].end < offset;
            uint32_t low = open[k].low + is_below * (open[k].left - half);
            below[open[k].list] = low;
            __builtin_prefetch(open[k].items + low + half / 2);
            open[kept] = open[k];
            open[kept].low = low;
            open[kept].left = half;
            kept += half > 0;
        }
        open_count = kept;
    }
}

/* Most lists hold a range or two and there are millions, so they start smaller than MP_GROW's. */
static bool make_room(struct ranges *ranges)
{
    if (ranges->count < ranges->capacity)
        return true;
    uint32_t capacity = 2 * ranges->capacity + 1;
    struct range *items = reallocarray(ranges->items, capacity, sizeof *items);
    if (!items)
        return false;
    ranges->items = items;
    ranges->capacity = capacity;
    return true;
}

/* `first` of the ranges end below the new one. */
static bool add_range(struct ranges *ranges, struct range range, size_t first)
{
    size_t end = first;
    for (; end < ranges->count && ranges->items[end].begin <= range.end; end++) {
        range.begin = smaller(range.begin, ranges->items[end].begin);
        range.end = larger(range.end, ranges->items[end].end);
    }
    if (end == first && !make_room(ranges))
        return false;
    if (end != first + 1)
        memmove(ranges->items + first + 1, ranges->items + end,
                (ranges->count - end) * sizeof range);
    ranges->items[first] = range;
    ranges->count = (uint32_t)(ranges->count + 1 - (end - first));
    return true;
}

/* Counts the free bytes between the lower half of the ranges as taken. */
static void fuse_lower_half(struct ranges *ranges)
{
    uint32_t dropped = ranges->count / 2;
    ranges->items[dropped].begin = ranges->items[0].begin;
    ranges->count -= dropped;
    memmove(ranges->items, ranges->items + dropped, ranges->count * sizeof *ranges->items);
}

static bool add_piece(struct occupancy *occupancy, struct piece piece, struct range range)
{
    struct division division;
    divide(occupancy, piece, &division);
    struct ranges *lists[MOST_LISTS];
    size_t count = 0;
    for (size_t k = 0; k < division.whole_count; k++) {
        lists[count++] = &occupancy->nodes[division.whole[k]].touching;
        if (division.whole[k] < occupancy->leaves)
            lists[count++] = &occupancy->nodes[division.whole[k]].covering;
    }
    for (size_t k = 0; k < division.partial_count; k++)
        lists[count++] = &occupancy->nodes[division.partial[k]].touching;

    uint32_t below[MOST_LISTS];
    count_each_below(lists, count, range.begin, below);
    for (size_t k = 0; k < count; k++) {
        if (!add_range(lists[k], range, below[k]))
            return false;
        if (occupancy->is_coarse && lists[k]->count > MOST_COARSE_RANGES)
            fuse_lower_half(lists[k]);
    }
    return true;
}

void occupancy_coarsen(struct occupancy *occupancy)
{
    occupancy->is_coarse = true;
}

bool occupancy_add(struct occupancy *occupancy, size_t buffer, uint64_t offset,
                   struct mp_error *error)
{
    const struct planning *planning = occupancy->planning;
    const struct sections *sections = &planning->sections;
    /* Nothing can start in the padding, and counting it as taken lets neighbours merge. */
    uint64_t size = align_up(planning->problem->buffers[buffer].size, sections->common_alignment);
    const struct piece *end = pieces_end(sections, buffer);
    for (const struct piece *piece = pieces_begin(sections, buffer); piece < end; piece++) {
        if (!planning_may_go_on(planning, error))
            return false;
        if (!add_piece(occupancy, *piece, (struct range){offset, offset + size}))
            return mp_fail_allocation(error);
    }
    return true;
}

static void open_cursor(struct occupancy *occupancy, const struct ranges *ranges)
{
    if (ranges->count == 0)
        return;
    /* The longest lists go first, since they are the likeliest to be in the way. */
    struct cursor *cursors = occupancy->cursors;
    size_t k = occupancy->cursor_count++;
    for (; k > 0 && k < FEW_CURSORS && cursors[k - 1].end - cursors[k - 1].next < ranges->count;
         k--)
        cursors[k] = cursors[k - 1];
    cursors[k] = (struct cursor){ranges->items, ranges->items + ranges->count};
}

static bool open_cursors(struct occupancy *occupancy, struct piece piece)
{
    struct division division;
    divide(occupancy, piece, &division);
    if (!MP_GROW(occupancy->cursors, occupancy->cursor_capacity,
                 occupancy->cursor_count + division.whole_count + division.partial_count))
        return false;
    for (size_t k = 0; k < division.whole_count; k++)
        open_cursor(occupancy, &occupancy->nodes[division.whole[k]].touching);
    for (size_t k = 0; k < division.partial_count; k++) {
        size_t node = division.partial[k];
        if (occupancy->last_search[node] != occupancy->search)
            open_cursor(occupancy, &occupancy->nodes[node].covering);
        occupancy->last_search[node] = occupancy->search;
    }
    return true;
}

/* Lifts the buffer over the next few ranges of this one list that are in its way. */
static uint64_t pass_ranges(struct cursor *cursor, const struct mp_buffer *buffer, uint64_t offset,
                            uint64_t *work)
{
    const struct range *next = cursor->next;
    size_t lifts = 0;
    while (next < cursor->end && next->begin < offset + buffer->size && lifts < MOST_LIFTS) {
        if (next->end > offset) {
            offset = align_up(next->end, buffer->alignment);
            next++;
            lifts++;
            continue;
        }
        /* The range that matters is usually near. */
        size_t left = (size_t)(cursor->end - next), stride = 1;
        for (; stride < left && next[stride].end <= offset; stride *= 2) {
            next += stride;
            left -= stride;
        }
        next += 1 + count_below(next + 1, stride < left ? stride - 1 : left - 1, offset + 1);
    }
    cursor->next = next;
    *work += 1 + lifts;
    return offset;
}

bool occupancy_open(struct occupancy *occupancy, size_t buffer)
{
    const struct planning *planning = occupancy->planning;
    occupancy->search++;
    occupancy->seeker = &planning->problem->buffers[buffer];
    occupancy->cursor_count = 0;
    const struct piece *end = pieces_end(&planning->sections, buffer);
    for (const struct piece *piece = pieces_begin(&planning->sections, buffer); piece < end;
         piece++)
        if (!open_cursors(occupancy, *piece))
            return false;
    return true;
}

bool occupancy_climb(struct occupancy *occupancy, uint64_t *offset, uint64_t *work)
{
    uint64_t lowest = *offset, looks = 0;
    for (size_t k = 0, returns = 0; k < occupancy->cursor_count && returns < MOST_RETURNS;) {
        struct cursor *cursor = &occupancy->cursors[k];
        uint64_t before = lowest;
        lowest = pass_ranges(cursor, occupancy->seeker, lowest, &looks);
        if (cursor->next == cursor->end)
            *cursor = occupancy->cursors[--occupancy->cursor_count];
        else
            k++;
        /* The short lists are only read for a place that the long ones leave free. */
        if (lowest != before && occupancy->cursor_count <= FEW_CURSORS) {
            k = 0;
            returns++;
        }
    }
    bool rose = lowest != *offset;
    *offset = lowest;
    *work += looks;
    return rose;
}

uint64_t occupancy_top(const struct occupancy *occupancy)
{
    uint64_t top = 0;
    for (size_t k = 0; k < occupancy->cursor_count; k++)
        top = larger(top, occupancy->cursors[k].end[-1].end);
    return top;
}

bool occupancy_find(struct occupancy *occupancy, size_t buffer, uint64_t *offset,
                    struct mp_error *error)
{
    if (!occupancy_open(occupancy, buffer))
        return mp_fail_allocation(error);
    uint64_t work = 0;
    do {
        if (!planning_may_go_on(occupancy->planning, error))
            return false;
    } while (occupancy_climb(occupancy, offset, &work));
    return true;
}

struct occupancy *occupancy_of_pins(const struct planning *planning)
{
    struct occupancy *occupancy = occupancy_new(planning);
    struct mp_error error;
    for (size_t k = 0; occupancy && k < planning->pin_count; k++) {
        if (!occupancy_add(occupancy, planning->pins[k],
                           planning->problem->buffers[planning->pins[k]].pin, &error)) {
            occupancy_free(occupancy);
            return NULL;
        }
    }
    return occupancy;
}
