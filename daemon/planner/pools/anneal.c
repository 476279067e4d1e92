#include "daemon/planner/pools/anneal.h"

#include "daemon/planner/shared/random.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    COOLINGS = 4,
    WORK_PER_PAIR = 2000, /* of entrants: a small contest needs less than the budget */
    LOOK_WORK = 4,        /* at the room for one load */
    CHANGE_WORK = 10,
    SORT_WORK = 40,
    KEYS_PER_DOUBLING = 16,
    LOWEST_SCORE = -256,
    FEW_TO_SORT = 24,
};

/* A trade may lose about this part of the newcomer's worth while it is hottest. */
static const double HEAT = 0.15;

struct annealing {
    struct contest *contest;
    struct random random;
    uint32_t *reach; /* a tree over the entrants: the latest end below each node */
    size_t leaves;
    struct sort_item *by_worth, *ranked;
    uint32_t *near, *flipped;
    size_t near_count, flipped_count;
    bool *best;
    double gain; /* of the trade under way */
    uint64_t work;
};

/* Lists the kept entrants, or the others, whose spans meet `piece`. */
static void find_near(struct annealing *a, struct piece piece, bool kept)
{
    const struct entrant *entrants = a->contest->entrants;
    a->near_count = 0;
    for (size_t node = 1; node > 0; a->work++) {
        if (a->reach[node] > piece.first && node < a->leaves) {
            node *= 2;
            continue;
        }
        if (a->reach[node] > piece.first) {
            const struct entrant *entrant = &entrants[node - a->leaves];
            if (entrant->span.first >= piece.end)
                return;
            if (entrant->is_kept == kept)
                a->near[a->near_count++] = (uint32_t)(node - a->leaves);
        }
        node >>= __builtin_ctzll(~(uint64_t)node);
        node += node > 0;
    }
}

static size_t load_count(const struct annealing *a, const struct entrant *entrant)
{
    const uint32_t *first = a->contest->choosing->first_load;
    return first[entrant->item + 1] - first[entrant->item];
}

static void flip(struct annealing *a, uint32_t index)
{
    struct entrant *entrant = &a->contest->entrants[index];
    double worth = a->contest->choosing->worth[entrant->item];
    contest_set(a->contest, entrant, !entrant->is_kept);
    a->gain += entrant->is_kept ? worth : -worth;
    a->work += CHANGE_WORK * load_count(a, entrant);
}

static void flip_for_now(struct annealing *a, uint32_t index)
{
    flip(a, index);
    a->flipped[a->flipped_count++] = index;
}

static struct sort_item rank(struct annealing *a, uint32_t index, double score, double noise)
{
    score += noise * random_uniform(&a->random);
    return (struct sort_item){(uint64_t)((score - LOWEST_SCORE) * KEYS_PER_DOUBLING), index};
}

static void sort_ranked(struct annealing *a, size_t count)
{
    struct sort_item *items = a->ranked;
    a->work += count + (count > FEW_TO_SORT ? SORT_WORK : 0);
    if (count > FEW_TO_SORT) {
        sort_items(items, count);
        return;
    }
    for (size_t k = 1; k < count; k++) {
        struct sort_item item = items[k];
        size_t at = k;
        for (; at > 0 && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static bool is_live(struct annealing *a, const struct entrant *entrant, uint32_t section)
{
    const struct choosing *choosing = a->contest->choosing;
    const struct load *end = loads_end(choosing, entrant->item);
    for (const struct load *l = loads_begin(choosing, entrant->item); l < end; l++, a->work++)
        if (l->piece.first <= section && section < l->piece.end)
            return true;
    return false;
}

/* Evicts those that cost the least for the bytes that are missing. Widens `freed` by their spans.
 */
static void relieve(struct annealing *a, uint32_t newcomer, struct piece *freed)
{
    struct contest *contest = a->contest;
    uint32_t section = room_tightest_section(contest->room);
    struct piece here = {section, section + 1};
    double log_missing = rough_log2(-(double)room_least(contest->room));
    double length_weight = random_uniform(&a->random), noise = 3 * random_uniform(&a->random);
    size_t count = 0;
    find_near(a, here, true);
    for (size_t k = 0; k < a->near_count; k++) {
        const struct entrant *e = &contest->entrants[a->near[k]];
        double log_useful = e->log_bytes < log_missing ? e->log_bytes : log_missing;
        if (a->near[k] != newcomer && is_live(a, e, section))
            a->ranked[count++] = rank(
                a, a->near[k], e->log_worth - log_useful - length_weight * e->log_length, noise);
    }
    sort_ranked(a, count);
    for (size_t k = 0; k < count && room_least_in(contest->room, here) < 0; k++) {
        struct piece span = contest->entrants[a->ranked[k].index].span;
        flip_for_now(a, a->ranked[k].index);
        freed->first = (uint32_t)smaller(freed->first, span.first);
        freed->end = (uint32_t)larger(freed->end, span.end);
    }
}

static bool has_space(struct annealing *a, const struct entrant *entrant)
{
    a->work += LOOK_WORK * load_count(a, entrant);
    return room_has_space(a->contest->room, a->contest->choosing, entrant->item);
}

static void refill(struct annealing *a, struct piece freed)
{
    const struct entrant *entrants = a->contest->entrants;
    double bytes_weight = random_uniform(&a->random), noise = 2 * random_uniform(&a->random);
    double length_weight = random_uniform(&a->random);
    size_t count = 0;
    find_near(a, freed, false);
    for (size_t k = 0; k < a->near_count; k++) {
        const struct entrant *e = &entrants[a->near[k]];
        double cost = bytes_weight * e->log_bytes + length_weight * e->log_length;
        if (has_space(a, e))
            a->ranked[count++] = rank(a, a->near[k], cost - e->log_worth, noise);
    }
    sort_ranked(a, count);
    for (size_t k = 0; k < count; k++)
        if (has_space(a, &entrants[a->ranked[k].index]))
            flip_for_now(a, a->ranked[k].index);
}

/* Forces in one entrant, mostly of high worth, and takes that back if it loses too much. */
static double trade(struct annealing *a, double heat)
{
    struct contest *contest = a->contest;
    double draw = random_uniform(&a->random);
    size_t place = (size_t)(draw * draw * (double)contest->count);
    uint32_t newcomer = a->by_worth[contest->count - 1 - place].index;
    a->work++;
    if (contest->entrants[newcomer].is_kept)
        return 0;
    a->gain = 0;
    a->flipped_count = 0;
    flip_for_now(a, newcomer);
    double tolerance = -heat * a->gain * rough_log2(1 - random_uniform(&a->random));
    struct piece freed = {UINT32_MAX, 0};
    while (room_least(contest->room) < 0)
        relieve(a, newcomer, &freed);
    refill(a, freed);
    if (a->gain >= -tolerance)
        return a->gain;
    while (a->flipped_count > 0)
        flip(a, a->flipped[--a->flipped_count]);
    return 0;
}

static void remember(struct annealing *a)
{
    for (size_t k = 0; k < a->contest->count; k++)
        a->best[k] = a->contest->entrants[k].is_kept;
}

static void cool_repeatedly(struct annealing *a, uint64_t budget, struct cutoff cutoff)
{
    size_t count = a->contest->count;
    uint64_t cooling = smaller(budget, WORK_PER_PAIR * (uint64_t)count * count) / COOLINGS + 1;
    /* Without many trades for each entrant, what heat has spoilt would stay so. */
    double hottest = cooling / count >= WORK_PER_PAIR ? HEAT : 0;
    double above_best = 0;
    remember(a);
    while (a->work < COOLINGS * cooling && !cutoff_is_reached(cutoff)) {
        double left = 1 - (double)(a->work % cooling) / (double)cooling;
        above_best += trade(a, hottest * left * left);
        if (above_best > 0 && hottest > 0) {
            remember(a);
            above_best = 0;
        }
    }
    for (size_t k = 0; above_best < 0 && k < count; k++)
        a->contest->entrants[k].is_kept = a->best[k];
}

bool anneal(struct contest *contest, uint64_t budget, struct cutoff cutoff, struct mp_error *error)
{
    size_t count = contest->count, leaves = leaves_for(count);
    if (count == 0 || budget == 0)
        return true;
    MP_AUTO_FREE uint32_t *reach = mp_new_array(2 * leaves, sizeof *reach);
    MP_AUTO_FREE struct sort_item *by_worth = mp_new_array(2 * count, sizeof *by_worth);
    MP_AUTO_FREE struct sort_item *ranked = mp_new_array(2 * count, sizeof *ranked);
    MP_AUTO_FREE uint32_t *near = mp_new_array(count, sizeof *near);
    MP_AUTO_FREE uint32_t *flipped = mp_new_array(2 * count, sizeof *flipped);
    MP_AUTO_FREE bool *best = mp_new_array(count, sizeof *best);
    if (!reach || !by_worth || !ranked || !near || !flipped || !best)
        return mp_fail_allocation(error);
    struct annealing a = {contest, {budget}, reach,   leaves,      by_worth,
                          ranked,  near,     flipped, .best = best};
    for (uint32_t k = 0; k < count; k++) {
        reach[leaves + k] = contest->entrants[k].span.end;
        by_worth[k] = rank(&a, k, contest->entrants[k].log_worth, 0);
    }
    for (size_t node = leaves - 1; node > 0; node--)
        reach[node] = (uint32_t)larger(reach[2 * node], reach[2 * node + 1]);
    sort_items(by_worth, count);
    cool_repeatedly(&a, budget, cutoff);
    return true;
}
