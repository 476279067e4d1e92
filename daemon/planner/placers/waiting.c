/*
 * A tree whose leaves are the buffers in Z-order of (first section, end section), so that a subtree
 * holds similar spans. A search skips each subtree that starts too early, ends too late or ranks
 * too low. Ordering by start alone would leave little to skip when many long lifetimes overlap.
 */
#include "daemon/planner/placers/waiting.h"

#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    MOST_PENDING = 96, /* a range's subtrees, two on each level, and one path down */
};

struct node {
    /* The best buffer's rank, which rises with priority from 1, and in the low half its leaf. */
    uint64_t top;
    uint32_t latest_first, least_end;
};

static const struct node vacant = {0, 0, UINT32_MAX};

struct entry {
    uint32_t buffer, leaf;
    struct piece span;
};

struct waiting {
    size_t count, leaves;
    struct entry *by_size;
    uint32_t *by_leaf; /* buffers */
    /* Per section and one more. The buffers within a run lie between those of its two ends. */
    uint32_t *first_leaf;
    struct node *tree;
    struct sort_item *items;
};

static void list_by_size(struct waiting *waiting, const struct mp_problem *problem,
                         const struct sections *sections)
{
    /* Backwards, so that of two equal buffers the earlier ranks higher. */
    for (uint32_t i = (uint32_t)problem->count; i-- > 0;)
        if (has_pieces(sections, i) && problem->buffers[i].pin == MP_NONE)
            waiting->items[waiting->count++] = (struct sort_item){problem->buffers[i].size, i};
    sort_items(waiting->items, waiting->count);
    for (size_t k = 0; k < waiting->count; k++)
        waiting->by_size[k].buffer = waiting->items[k].index;
}

/* Puts a zero bit above each bit of the number. */
static uint64_t spread_bits(uint64_t number)
{
    number = (number | number << 16) & UINT64_C(0x0000ffff0000ffff);
    number = (number | number << 8) & UINT64_C(0x00ff00ff00ff00ff);
    number = (number | number << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    number = (number | number << 2) & UINT64_C(0x3333333333333333);
    return (number | number << 1) & UINT64_C(0x5555555555555555);
}

static uint64_t z_order(uint32_t first, uint32_t end)
{
    return spread_bits(first) << 1 | spread_bits(end);
}

static void assign_leaves(struct waiting *waiting, const struct sections *sections)
{
    for (uint32_t k = 0; k < waiting->count; k++) {
        struct piece span = whole_span(sections, waiting->by_size[k].buffer);
        waiting->by_size[k].span = span;
        waiting->items[k] = (struct sort_item){z_order(span.first, span.end), k};
    }
    sort_items(waiting->items, waiting->count);
    for (uint32_t leaf = 0; leaf < waiting->count; leaf++) {
        struct entry *entry = &waiting->by_size[waiting->items[leaf].index];
        entry->leaf = leaf;
        waiting->by_leaf[leaf] = entry->buffer;
    }
    for (uint32_t s = 0, leaf = 0; s <= sections->count; s++) {
        while (leaf < waiting->count && waiting->items[leaf].key < z_order(s, s))
            leaf++;
        waiting->first_leaf[s] = leaf;
    }
}

struct waiting *waiting_new(const struct mp_problem *problem, const struct sections *sections)
{
    struct waiting *waiting = calloc(1, sizeof *waiting);
    if (!waiting)
        return NULL;
    waiting->leaves = leaves_for(problem->count);
    waiting->by_size = mp_new_array(problem->count, sizeof *waiting->by_size);
    waiting->by_leaf = mp_new_array(problem->count, sizeof *waiting->by_leaf);
    waiting->first_leaf = mp_new_array(sections->count + 1, sizeof *waiting->first_leaf);
    waiting->tree = mp_new_array(2 * waiting->leaves, sizeof *waiting->tree);
    waiting->items = mp_new_array(2 * problem->count, sizeof *waiting->items);
    if (!waiting->by_size || !waiting->by_leaf || !waiting->first_leaf || !waiting->tree ||
        !waiting->items) {
        waiting_free(waiting);
        return NULL;
    }
    list_by_size(waiting, problem, sections);
    assign_leaves(waiting, sections);
    return waiting;
}

void waiting_free(struct waiting *waiting)
{
    if (!waiting)
        return;
    free(waiting->by_size);
    free(waiting->by_leaf);
    free(waiting->first_leaf);
    free(waiting->tree);
    free(waiting->items);
    free(waiting);
}

static struct node join_children(const struct node *tree, size_t parent)
{
    struct node left = tree[2 * parent], right = tree[2 * parent + 1];
    return (struct node){larger(left.top, right.top),
                         (uint32_t)larger(left.latest_first, right.latest_first),
                         (uint32_t)smaller(left.least_end, right.least_end)};
}

size_t waiting_fill(struct waiting *waiting, const double *priorities)
{
    /* Doubles that are not negative sort as their bits do. */
    for (uint32_t k = 0; k < waiting->count; k++) {
        memcpy(&waiting->items[k].key, &priorities[waiting->by_size[k].buffer], sizeof(double));
        waiting->items[k].index = k;
    }
    sort_items(waiting->items, waiting->count);

    struct node *leaves = waiting->tree + waiting->leaves;
    for (uint32_t rank = 1; rank <= waiting->count; rank++) {
        struct entry entry = waiting->by_size[waiting->items[rank - 1].index];
        leaves[entry.leaf] =
            (struct node){(uint64_t)rank << 32 | entry.leaf, entry.span.first, entry.span.end};
    }
    for (size_t leaf = waiting->count; leaf < waiting->leaves; leaf++)
        leaves[leaf] = vacant;
    for (size_t parent = waiting->leaves - 1; parent > 0; parent--)
        waiting->tree[parent] = join_children(waiting->tree, parent);
    return waiting->count;
}

/* The highest `top` within `run`, or 0. */
static uint64_t find_top(const struct waiting *waiting, struct piece run)
{
    size_t pending[MOST_PENDING];
    size_t count = 0;
    for (size_t left = waiting->leaves + waiting->first_leaf[run.first],
                right = waiting->leaves + waiting->first_leaf[run.end];
         left < right; left = (left + 1) / 2, right /= 2) {
        if (left % 2)
            pending[count++] = left;
        if (right % 2)
            pending[count++] = right - 1;
    }

    const struct node *tree = waiting->tree;
    uint64_t found = 0;
    while (count > 0) {
        size_t at = pending[--count];
        if (tree[at].top <= found || tree[at].latest_first < run.first ||
            tree[at].least_end > run.end)
            continue;
        const struct node *leaf = &tree[waiting->leaves + (uint32_t)tree[at].top];
        if (run.first <= leaf->latest_first && leaf->least_end <= run.end) {
            found = tree[at].top;
            continue;
        }
        size_t higher = 2 * at + (tree[2 * at + 1].top > tree[2 * at].top);
        pending[count++] = higher ^ 1;
        pending[count++] = higher;
    }
    return found;
}

size_t waiting_take(struct waiting *waiting, struct piece run)
{
    uint64_t top = find_top(waiting, run);
    if (top == 0)
        return MP_NO_INDEX;
    struct node *tree = waiting->tree;
    size_t at = waiting->leaves + (uint32_t)top;
    tree[at] = vacant;
    for (at /= 2; at > 0; at /= 2) {
        struct node joined = join_children(tree, at);
        if (joined.top == tree[at].top && joined.latest_first == tree[at].latest_first &&
            joined.least_end == tree[at].least_end)
            break;
        tree[at] = joined;
    }
    return waiting->by_leaf[(uint32_t)top];
}
