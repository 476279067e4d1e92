#include "daemon/planner/search/spacing.h"

#include "daemon/planner/search/learner.h"
#include "proto/numbers.h"

#include <string.h>

#define HIGHEST_PEAK (UINT64_C(1) << 60) /* sums of a few offsets must not overflow */
#define ABSENT UINT32_MAX

enum {
    FIRST_EFFORT = 200000,
    FIRST_EFFORT_PER_BAN = 400,
    STRETCH = 240,        /* items that are placed together in a long problem */
    STRETCH_KEPT = 160,   /* the others only look ahead */
    WORK_PER_ITEM = 4000, /* what a long problem gets beside its budget */
};

static uint64_t peak_of(const struct spacing *spacing, const uint64_t *offsets)
{
    uint64_t peak = 0;
    for (size_t i = 0; i < spacing->item_count; i++)
        if (spacing->items[i].size > 0)
            peak = larger(peak, offsets[i] + spacing->items[i].size);
    return peak;
}

static bool is_settled(const struct spacing *spacing)
{
    uint64_t capacity = spacing->capacity;
    return cutoff_is_reached(spacing->cutoff) || spacing->peak > HIGHEST_PEAK ||
           (capacity == MP_NONE ? spacing->peak <= spacing->bound
                                : spacing->peak <= capacity || spacing->bound > capacity);
}

/*
 * Tries the bound, and then halves the range of targets. Those just below the optimum are the
 * hardest to refute, so after a miss it asks for any gain at all, and after a second tries harder.
 */
static bool search_whole(struct spacing *spacing, uint64_t *work)
{
    __attribute__((cleanup(learner_clear))) struct learner learner = {0};
    if (!learner_init(&learner, spacing))
        return false;
    const struct leeway *leeway = &learner.leeway;
    uint64_t effort = FIRST_EFFORT + FIRST_EFFORT_PER_BAN * spacing->ban_count;
    uint64_t untried = spacing->bound = align_up(spacing->bound, leeway->unit);
    uint64_t target = spacing->capacity == MP_NONE ? untried : spacing->capacity;
    while (!is_settled(spacing) && leeway->work < spacing->budget && !leeway->overflowed) {
        enum finding finding =
            learner_search(&learner, target, smaller(spacing->budget, leeway->work + effort));
        if (finding == FOUND_NO_MEMORY)
            return false;
        if (finding == FOUND_PLAN) {
            for (size_t i = 0; i < spacing->item_count; i++)
                spacing->offsets[i] = leeway_least(leeway, i);
            spacing->peak = peak_of(spacing, spacing->offsets);
        } else {
            untried = align_up(target + 1, leeway->unit);
        }
        if (finding == FOUND_IMPOSSIBLE)
            spacing->bound = larger(spacing->bound, untried);
        if (untried >= spacing->peak || target == spacing->capacity) {
            effort += finding == FOUND_NOTHING ? effort : 0;
            untried = spacing->bound;
            target = smaller(spacing->capacity, spacing->peak - 1);
        } else {
            target = finding == FOUND_PLAN || target == spacing->bound
                         ? untried + (spacing->peak - untried) / 2
                         : spacing->peak - 1 - (spacing->peak - untried) / 8;
        }
    }
    *work = leeway->work;
    return true;
}

/* Places a long problem a stretch at a time, around the items before it. */
struct sweep {
    const struct spacing *whole;
    uint32_t *order, *rank; /* the pinned items, then the others as the bans first name them */
    struct mp_lists bans;   /* per rank: those with an item of lower rank */
    uint64_t *offsets;      /* per item */

    /* The stretch, with room for the whole. */
    uint32_t *members, *index_of; /* from its items to the whole's, and back or ABSENT */
    struct spacing_item *part_items;
    struct spacing_ban *part_bans;
    uint64_t *part_offsets;
};

static void sweep_clear(struct sweep *sweep)
{
    free(sweep->order);
    free(sweep->rank);
    mp_lists_clear(&sweep->bans);
    free(sweep->offsets);
    free(sweep->members);
    free(sweep->index_of);
    free(sweep->part_items);
    free(sweep->part_bans);
    free(sweep->part_offsets);
}

static void enlist(struct sweep *sweep, uint32_t item, uint32_t *count)
{
    if (sweep->rank[item] == ABSENT)
        sweep->order[sweep->rank[item] = (*count)++] = item;
}

static bool sweep_init(struct sweep *sweep, const struct spacing *whole)
{
    size_t items = whole->item_count;
    *sweep = (struct sweep){
        .whole = whole,
        .order = mp_new_array(items, sizeof *sweep->order),
        .rank = mp_new_array(items, sizeof *sweep->rank),
        .offsets = mp_new_array(items, sizeof *sweep->offsets),
        .members = mp_new_array(items, sizeof *sweep->members),
        .index_of = mp_new_array(items, sizeof *sweep->index_of),
        .part_items = mp_new_array(items, sizeof *sweep->part_items),
        .part_bans = mp_new_array(whole->ban_count, sizeof *sweep->part_bans),
        .part_offsets = mp_new_array(items, sizeof *sweep->part_offsets),
    };
    if (!sweep->order || !sweep->rank || !sweep->offsets || !sweep->members || !sweep->index_of ||
        !sweep->part_items || !sweep->part_bans || !sweep->part_offsets)
        return false;
    memset(sweep->rank, 0xff, items * sizeof *sweep->rank);
    memset(sweep->index_of, 0xff, items * sizeof *sweep->index_of);
    uint32_t count = 0;
    for (uint32_t i = 0; i < items; i++)
        if (whole->items[i].pin != MP_NONE)
            enlist(sweep, i, &count);
    struct mp_lists owners = {0};
    for (const struct spacing_ban *ban = whole->bans; ban < whole->bans + whole->ban_count; ban++) {
        enlist(sweep, ban->first, &count);
        enlist(sweep, ban->second, &count);
        mp_lists_add(&owners, larger(sweep->rank[ban->first], sweep->rank[ban->second]));
        mp_lists_close(&owners);
    }
    for (uint32_t i = 0; i < items; i++)
        enlist(sweep, i, &count);
    bool listed = !owners.failed;
    if (listed)
        mp_lists_invert(&sweep->bans, &owners, items);
    mp_lists_clear(&owners);
    return listed && !sweep->bans.failed;
}

/* An item that is not in the stretch yet was placed before it, and stays. */
static uint32_t include(struct sweep *sweep, struct spacing *part, uint32_t item)
{
    if (sweep->index_of[item] == ABSENT) {
        size_t index = sweep->index_of[item] = (uint32_t)part->item_count++;
        sweep->members[index] = item;
        sweep->part_items[index] = sweep->whole->items[item];
        sweep->part_items[index].pin = part->offsets[index] = sweep->offsets[item];
    }
    return sweep->index_of[item];
}

/* For a plan to start from, the item goes above all its bans. */
static void add_to_stretch(struct sweep *sweep, struct spacing *part, size_t rank)
{
    const struct spacing_item *item = &sweep->whole->items[sweep->order[rank]];
    uint32_t index = include(sweep, part, sweep->order[rank]);
    uint64_t least = 0;
    MP_FOR_LIST (b, &sweep->bans, rank) {
        struct spacing_ban ban = sweep->whole->bans[b];
        ban.first = include(sweep, part, ban.first);
        ban.second = include(sweep, part, ban.second);
        sweep->part_bans[part->ban_count++] = ban;
        uint64_t other = part->offsets[ban.second == index ? ban.first : ban.second];
        int64_t distance = ban.second == index ? ban.high : -ban.low;
        least = larger(least, distance < 0 ? surplus(other, (uint64_t)-distance)
                                           : other + (uint64_t)distance);
    }
    sweep->part_items[index].pin = item->pin;
    part->offsets[index] =
        item->pin != MP_NONE ? item->pin : align_up(smaller(least, HIGHEST_PEAK), item->alignment);
}

static bool search_by_stretches(struct spacing *whole, uint64_t *work)
{
    __attribute__((cleanup(sweep_clear))) struct sweep sweep = {0};
    if (!sweep_init(&sweep, whole))
        return false;
    uint64_t peak = whole->capacity == MP_NONE ? whole->bound : whole->capacity;
    uint64_t budget = smaller(whole->budget, SPACING_BUDGET);
    for (size_t start = 0; start < whole->item_count; start += STRETCH_KEPT) {
        struct spacing part = {
            sweep.part_items,   0,   sweep.part_bans, 0, MP_NONE, 0, whole->cutoff,
            sweep.part_offsets, peak};
        for (size_t rank = start; rank < smaller(start + STRETCH, whole->item_count); rank++)
            add_to_stretch(&sweep, &part, rank);
        uint64_t spent = 0, allowance = (uint64_t)WORK_PER_ITEM * STRETCH_KEPT;
        part.peak = peak_of(&part, part.offsets);
        part.budget = allowance + surplus(budget + WORK_PER_ITEM * start, *work) / 4;
        if (!is_settled(&part) && !search_whole(&part, &spent))
            return false;
        *work += spent;
        peak = larger(peak, part.peak);
        if (peak >= whole->peak || cutoff_is_reached(whole->cutoff))
            return true;
        for (size_t index = 0; index < part.item_count; index++) {
            sweep.offsets[sweep.members[index]] = part.offsets[index];
            sweep.index_of[sweep.members[index]] = ABSENT;
        }
    }
    memcpy(whole->offsets, sweep.offsets, whole->item_count * sizeof *sweep.offsets);
    whole->peak = peak_of(whole, whole->offsets);
    return true;
}

bool spacing_lower(struct spacing *spacing)
{
    uint64_t budget = spacing->budget, work = 0;
    spacing->peak = peak_of(spacing, spacing->offsets);
    if (!is_settled(spacing) && spacing->item_count > 2 * (size_t)STRETCH &&
        !search_by_stretches(spacing, &work))
        return false;
    spacing->budget = surplus(budget, work);
    bool searched = is_settled(spacing) || spacing->budget == 0 || search_whole(spacing, &work);
    spacing->budget = budget;
    return searched;
}
