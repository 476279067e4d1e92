/* A segment tree over the differences between neighbours, so that each number is a prefix's sum. */
#include "client/ctl/explain/excess.h"

#include "client/ctl/base/message.h"

#include <stdlib.h>
#include <sys/param.h>

struct span {
    int64_t sum, highest_prefix;
};

static struct span join(struct span left, struct span right)
{
    return (struct span){left.sum + right.sum,
                         MAX(left.highest_prefix, left.sum + right.highest_prefix)};
}

bool excess_init(struct excess *excess, size_t count)
{
    for (excess->leaves = 1; excess->leaves <= count;)
        excess->leaves *= 2;
    excess->tree = calloc(2 * excess->leaves, sizeof *excess->tree);
    return excess->tree || fail_allocation();
}

static void add_from(struct excess *excess, size_t place, int64_t amount)
{
    struct span *tree = excess->tree;
    size_t node = excess->leaves + place;
    tree[node].highest_prefix = tree[node].sum += amount;
    while ((node /= 2) > 0)
        tree[node] = join(tree[2 * node], tree[2 * node + 1]);
}

void excess_add(struct excess *excess, size_t first, size_t end, int64_t amount)
{
    if (first == end)
        return;
    add_from(excess, first, amount);
    add_from(excess, end, -amount);
}

int64_t excess_highest(const struct excess *excess, size_t first, size_t end)
{
    if (first == end)
        return 0;
    const struct span *tree = excess->tree;
    int64_t value = 0;
    for (size_t node = excess->leaves + first; node > 1; node /= 2)
        value += node % 2 ? tree[node - 1].sum : 0;
    value += tree[excess->leaves + first].sum;

    struct span left = {value, value}, right = {0, 0};
    for (size_t low = excess->leaves + first + 1, high = excess->leaves + end; low < high;
         low /= 2, high /= 2) {
        if (low % 2)
            left = join(left, tree[low++]);
        if (high % 2)
            right = join(tree[--high], right);
    }
    return join(left, right).highest_prefix;
}

bool excess_remains(const struct excess *excess)
{
    return excess->tree[1].highest_prefix > 0;
}
