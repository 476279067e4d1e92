#include "daemon/planner/pools/room.h"

#include "proto/array.h"
#include "proto/numbers.h"

struct room_node {
    int64_t least; /* below this node, with its own change but not those above it */
    int64_t change;
};

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void refresh(struct room_node *nodes, size_t at)
{
    nodes[at].least = lesser(nodes[2 * at].least, nodes[2 * at + 1].least) + nodes[at].change;
}

static void change(struct room_node *node, int64_t bytes)
{
    node->least += bytes;
    node->change += bytes;
}

bool room_init(struct room *room, size_t sections)
{
    size_t leaves = leaves_for(sections);
    *room = (struct room){mp_new_array(2 * leaves, sizeof *room->nodes), leaves, sections};
    return room->nodes != NULL;
}

void room_reset(struct room *room, const uint64_t *bytes)
{
    for (size_t s = 0; s < room->leaves; s++)
        room->nodes[room->leaves + s] =
            (struct room_node){s < room->sections ? (int64_t)bytes[s] : INT64_MAX, 0};
    for (size_t at = room->leaves - 1; at > 0; at--) {
        room->nodes[at].change = 0;
        refresh(room->nodes, at);
    }
}

void room_add(struct room *room, struct piece piece, int64_t bytes)
{
    struct room_node *nodes = room->nodes;
    size_t left = room->leaves + piece.first, right = room->leaves + piece.end - 1;
    change(&nodes[left], bytes);
    if (right != left)
        change(&nodes[right], bytes);
    while (left / 2 != right / 2) {
        change(&nodes[left | 1], left % 2 ? 0 : bytes);
        change(&nodes[right & ~(size_t)1], right % 2 ? bytes : 0);
        refresh(nodes, left /= 2);
        refresh(nodes, right /= 2);
    }
    for (left /= 2; left > 0; left /= 2)
        refresh(nodes, left);
}

int64_t room_least_in(const struct room *room, struct piece piece)
{
    const struct room_node *nodes = room->nodes;
    size_t left = room->leaves + piece.first, right = room->leaves + piece.end - 1;
    int64_t on_left = nodes[left].least, on_right = nodes[right].least;
    while (left / 2 != right / 2) {
        on_left = lesser(on_left, left % 2 ? on_left : nodes[left | 1].least);
        on_right = lesser(on_right, right % 2 ? nodes[right - 1].least : on_right);
        on_left += nodes[left /= 2].change;
        on_right += nodes[right /= 2].change;
    }
    int64_t least = lesser(on_left, on_right);
    for (left /= 2; left > 0; left /= 2)
        least += nodes[left].change;
    return least;
}

void room_take(struct room *room, const struct choosing *choosing, size_t item)
{
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++)
        room_add(room, l->piece, -l->bytes);
}

void room_give_back(struct room *room, const struct choosing *choosing, size_t item)
{
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++)
        room_add(room, l->piece, l->bytes);
}

bool room_has_space(struct room *room, const struct choosing *choosing, size_t item)
{
    const struct load *first = loads_begin(choosing, item), *end = loads_end(choosing, item);
    for (const struct load *l = first; l < end; l++)
        if (room_least_in(room, l->piece) < l->bytes)
            return false;
    if (first == end || first->part == end[-1].part)
        return true;
    /* Several parts may be live at once. */
    room_take(room, choosing, item);
    bool fits = room_least(room) >= 0;
    room_give_back(room, choosing, item);
    return fits;
}

int64_t room_least(const struct room *room)
{
    return room->nodes[1].least;
}

uint32_t room_tightest_section(const struct room *room)
{
    size_t at = 1;
    while (at < room->leaves)
        at = 2 * at + (room->nodes[2 * at + 1].least < room->nodes[2 * at].least);
    return (uint32_t)(at - room->leaves);
}
