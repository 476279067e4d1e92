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
    MOST_LIFTS = 16, /* by one list in one climb */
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
    const struct mp_buffer *seeker; /* whom the cursors were opened for */
    struct cursor *cursors;
    size_t cursor_count, cursor_capacity;
    uint32_t *last_search; /* per node, so that a buffer's pieces read a shared ancestor once */
    uint32_t search;
};

struct occupancy *occupancy_new(const struct planning *planning)
{
    struct occupancy *occupancy = calloc(1, sizeof *occupancy);
    if (!occupancy)
        return NULL;
    occupancy->planning = planning;
    occupancy->leaves = leaves_for(planning->sections.count);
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

static void divide(size_t leaves, struct piece piece, struct division *division)
{
    size_t first = leaves + piece.first, end = leaves + piece.end;
    division->whole_count = division->partial_count = 0;
    for (size_t left = first, right = end; left < right; left = (left + 1) / 2, right /= 2) {
        if (left % 2)
            division->whole[division->whole_count++] = left;
        if (right % 2)
            division->whole[division->whole_count++] = right - 1;
    }
    for (unsigned level = 1; leaves >> level; level++) {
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

static bool add_range(struct ranges *ranges, struct range range)
{
    size_t first = count_below(ranges->items, ranges->count, range.begin), end = first;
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

static bool add_piece(struct occupancy *occupancy, struct piece piece, struct range range)
{
    struct division division;
    divide(occupancy->leaves, piece, &division);
    for (size_t k = 0; k < division.whole_count; k++) {
        struct node *node = &occupancy->nodes[division.whole[k]];
        bool is_leaf = division.whole[k] >= occupancy->leaves;
        if (!add_range(&node->touching, range) || (!is_leaf && !add_range(&node->covering, range)))
            return false;
    }
    for (size_t k = 0; k < division.partial_count; k++)
        if (!add_range(&occupancy->nodes[division.partial[k]].touching, range))
            return false;
    return true;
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
    if (ranges->count > 0)
        occupancy->cursors[occupancy->cursor_count++] =
            (struct cursor){ranges->items, ranges->items + ranges->count};
}

static bool open_cursors(struct occupancy *occupancy, struct piece piece)
{
    struct division division;
    divide(occupancy->leaves, piece, &division);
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
    for (size_t k = 0; k < occupancy->cursor_count;) {
        struct cursor *cursor = &occupancy->cursors[k];
        lowest = pass_ranges(cursor, occupancy->seeker, lowest, &looks);
        if (cursor->next == cursor->end)
            *cursor = occupancy->cursors[--occupancy->cursor_count];
        else
            k++;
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
