/*
 * Take the pieces in the order in which they start. One collides with an earlier piece exactly if,
 * of the earlier pieces on its bytes, the one that ends last is still live. It collides with a
 * later piece exactly if, of those on its bytes, the one that starts first starts before it ends.
 * So two sweeps that keep maxima over ranges of bytes find them all, and no pair is listed.
 */
#include "client/ctl/report/collisions.h"

#include "client/ctl/base/message.h"
#include "client/ctl/report/sorted.h"

#include <string.h>
#include <sys/param.h>

/* A key is a priority above a piece's index. 0 is none. */
#define KEY(priority, index) ((uint64_t)(priority) << 32 | (index))

/* Of two ranges that overlap, one covers the other's bottom. So the leaves are the bottoms. */
struct node {
    uint64_t covering; /* the highest key of the pieces that cover all the leaves below */
    uint64_t starting; /* and of those whose bottom is one of them */
};

struct tree {
    uint64_t *bottoms;
    size_t leaf_count;
    struct node *nodes;
};

static void raise_to(uint64_t *key, uint64_t other)
{
    *key = MAX(*key, other);
}

static void cover(struct node *node, uint64_t key, uint64_t *highest)
{
    raise_to(highest, node->starting);
    raise_to(&node->covering, key);
}

/* Adds the piece, and returns the highest key that was on its bytes before. */
static uint64_t add(struct tree *tree, const struct piece *piece, uint64_t key)
{
    size_t leaves = tree->leaf_count;
    size_t leaf = leaves + count_below(tree->bottoms, leaves, piece->bottom);
    size_t end = leaves + count_below(tree->bottoms, leaves, piece->top);
    uint64_t highest = 0;
    for (size_t node = leaf; node > 0; node /= 2)
        raise_to(&highest, tree->nodes[node].covering);
    for (size_t first = leaf; first < end; first /= 2, end /= 2) {
        if (first % 2)
            cover(&tree->nodes[first++], key, &highest);
        if (end % 2)
            cover(&tree->nodes[--end], key, &highest);
    }
    for (size_t node = leaf; node > 0; node /= 2)
        raise_to(&tree->nodes[node].starting, key);
    return highest;
}

static void note_if_live_together(struct picture_buffer *buffer, const struct piece *piece,
                                  const struct piece *other)
{
    uint32_t first = MAX(piece->first, other->first), end = MIN(piece->end, other->end);
    if (buffer->rival != NO_BUFFER || first >= end)
        return;
    buffer->rival = other->buffer;
    buffer->collision = (struct collision){MAX(piece->bottom, other->bottom),
                                           MIN(piece->top, other->top), first, end};
}

static void sweep(struct picture_buffer *buffers, const struct piece *pieces, size_t count,
                  struct tree *tree, const uint64_t *order, bool forward)
{
    memset(tree->nodes, 0, 2 * tree->leaf_count * sizeof *tree->nodes);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)order[forward ? i : count - 1 - i];
        const struct piece *piece = &pieces[index];
        uint64_t other = add(tree, piece, KEY(forward ? piece->end : ~piece->first, index));
        if (other != 0)
            note_if_live_together(&buffers[piece->buffer], piece, &pieces[(uint32_t)other]);
    }
}

bool find_collisions(struct picture_buffer *buffers, const struct piece *pieces, size_t count)
{
    if (count == 0)
        return true;
    uint64_t *order = calloc(count, sizeof *order);
    struct tree tree = {.bottoms = calloc(count, sizeof *tree.bottoms),
                        .nodes = calloc(2 * count, sizeof *tree.nodes)};
    bool allocated = order && tree.bottoms && tree.nodes;
    if (allocated) {
        for (size_t i = 0; i < count; i++) {
            order[i] = KEY(pieces[i].first, i);
            tree.bottoms[i] = pieces[i].bottom;
        }
        qsort(order, count, sizeof *order, compare_numbers);
        tree.leaf_count = sort_distinct(tree.bottoms, count);
        sweep(buffers, pieces, count, &tree, order, true);
        sweep(buffers, pieces, count, &tree, order, false);
    }
    free(order);
    free(tree.bottoms);
    free(tree.nodes);
    return allocated || fail_allocation();
}
