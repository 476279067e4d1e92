#include "daemon/planner/graph/bans.h"

#include "daemon/planner/shared/sort.h"
#include "proto/numbers.h"

enum {
    MOST_PAIRS = 64 * SPACING_MOST_BANS /* looked at, whether or not they conflict */
};

/* A base, and what it allows the one output that may take its bytes. */
struct giver {
    uint32_t item, heir;
    bool inherits, in_place;
    int64_t shift;         /* for `in_place` */
    int64_t highest_shift; /* for an overlap, or just to lie below */
};

struct lister {
    struct bans *bans;
    const struct timeline *timeline;
    const struct bundles *bundles;
    struct giver *givers; /* per buffer */
};

static int64_t size_of(const struct lister *lister, uint32_t base)
{
    return (int64_t)lister->timeline->graph->buffers[base].size;
}

static uint32_t last_step(const struct timeline *timeline, uint32_t base)
{
    return timeline->lasts.items[timeline->lasts.ends[base] - 1];
}

static bool is_brief(const struct timeline *timeline, uint32_t base)
{
    return mp_list_item(&timeline->firsts, base, 0) == last_step(timeline, base);
}

/* An input goes to one output, and a base that lives for one op cannot both take and give. */
static bool grant(struct lister *lister, struct handover handover)
{
    struct giver *from = &lister->givers[handover.from], *to = &lister->givers[handover.to];
    if ((from->heir != GRAPH_NONE && from->heir != handover.to) ||
        (from->inherits && is_brief(lister->timeline, handover.from)) ||
        (to->heir != GRAPH_NONE && is_brief(lister->timeline, handover.to)) ||
        (!handover.or_lower && from->in_place && from->shift != handover.shift))
        return false;
    if (from->heir == GRAPH_NONE)
        from->highest_shift = -size_of(lister, handover.to);
    from->heir = handover.to;
    to->inherits = true;
    if (!handover.or_lower) {
        from->in_place = true;
        from->shift = handover.shift;
    } else if (handover.shift > from->highest_shift) {
        from->highest_shift = handover.shift;
    }
    return true;
}

static void grant_permissions(struct lister *lister, const uint64_t *offsets)
{
    const struct timeline *timeline = lister->timeline;
    struct handover handover;
    for (size_t op = 0; op < timeline->graph->op_count; op++) {
        size_t count = graph_permission_count(timeline->graph, op);
        for (size_t pair = 0; pair < count; pair++)
            if (timeline_handover(timeline, op, pair, &handover) && !handover.or_lower &&
                offsets[handover.to] - offsets[handover.from] == (uint64_t)handover.shift &&
                -size_of(lister, handover.to) < handover.shift &&
                handover.shift < size_of(lister, handover.from))
                grant(lister, handover);
        for (size_t pair = 0; pair < count; pair++)
            if (timeline_handover(timeline, op, pair, &handover) && !grant(lister, handover))
                lister->bans->are_exact = false;
    }
}

static bool add_ban(struct lister *lister, uint32_t first, uint32_t second, int64_t low,
                    int64_t high)
{
    struct bans *bans = lister->bans;
    if (low + 1 >= high)
        return true;
    if (!MP_GROW(bans->all, bans->capacity, bans->count + 1))
        return false;
    int64_t apart = (int64_t)(lister->bundles->shift[second] - lister->bundles->shift[first]);
    bans->all[bans->count++] = (struct spacing_ban){
        lister->givers[first].item, lister->givers[second].item, low - apart, high - apart};
    return true;
}

/* The members of a chain lie apart already. */
static bool add_conflict(struct lister *lister, uint32_t one, uint32_t other)
{
    bool reversed = lister->givers[other].heir == one;
    uint32_t first = reversed ? other : one, second = reversed ? one : other;
    const struct giver *giver = &lister->givers[first];
    bool gives = giver->heir == second;
    int64_t low = gives ? giver->highest_shift : -size_of(lister, second);
    int64_t high = size_of(lister, first);
    if (giver->item == lister->givers[second].item)
        return true;
    if (gives && giver->in_place && low < giver->shift && giver->shift < high)
        return add_ban(lister, first, second, low, giver->shift) &&
               add_ban(lister, first, second, giver->shift, high);
    return add_ban(lister, first, second, low, high);
}

/* The steps certain to precede the base, or NULL if that is all before its first. */
static const uint64_t *steps_before(const struct timeline *timeline, uint32_t base, uint64_t *row)
{
    return timeline->earlier ? timeline_common(timeline, timeline->earlier,
                                               mp_list_at(&timeline->firsts, base), row)
                             : NULL;
}

static bool ends_within(const struct timeline *timeline, uint32_t base, const uint64_t *row)
{
    MP_FOR_LIST (step, &timeline->lasts, base)
        if (!row_has(row, step))
            return false;
    return true;
}

/* `bases` come by first step. One stays in view until it is certain to precede all that follow. */
static bool add_conflicts(struct lister *lister, struct sort_item *bases, size_t count)
{
    const struct timeline *timeline = lister->timeline;
    MP_AUTO_FREE uint32_t *in_view = mp_new_array(count, sizeof *in_view);
    MP_AUTO_FREE uint64_t *scratch = mp_new_array(timeline->row_words, sizeof *scratch);
    if (!in_view || !scratch)
        return false;
    for (size_t k = count; timeline->earlier && k-- > 0;)
        bases[k].key =
            smaller(timeline_all_earlier_before(steps_before(timeline, bases[k].index, scratch)),
                    k + 1 < count ? bases[k + 1].key : MP_NONE);
    for (size_t k = 0, seen = 0, pairs = 0; k < count && !lister->bans->are_too_many; k++) {
        const uint64_t *row = steps_before(timeline, bases[k].index, scratch);
        size_t kept = 0;
        for (size_t v = 0; v < seen; v++) {
            uint32_t earlier = in_view[v];
            if (last_step(timeline, earlier) < bases[k].key)
                continue;
            in_view[kept++] = earlier;
            if (!(row && ends_within(timeline, earlier, row)) &&
                !add_conflict(lister, earlier, bases[k].index))
                return false;
        }
        in_view[kept] = bases[k].index;
        pairs += seen = kept + 1;
        lister->bans->are_too_many = lister->bans->count > SPACING_MOST_BANS || pairs > MOST_PAIRS;
    }
    return true;
}

bool bans_list(struct bans *bans, const struct timeline *timeline, const struct bundles *bundles,
               const uint32_t *index_of, const uint64_t *offsets)
{
    const struct graph *graph = timeline->graph;
    *bans = (struct bans){.are_exact = true};
    MP_AUTO_FREE struct giver *givers = mp_new_array(graph->buffer_count, sizeof *givers);
    MP_AUTO_FREE struct sort_item *bases = mp_new_array(2 * graph->buffer_count, sizeof *bases);
    if (!givers || !bases)
        return false;
    size_t count = 0;
    for (size_t b = 0; b < bundles->count; b++) {
        MP_FOR_LIST (base, &bundles->members, b) {
            givers[base] = (struct giver){index_of[b], GRAPH_NONE};
            if (index_of[b] == GRAPH_NONE || !takes_bytes(graph, base))
                continue;
            bases[count++] = (struct sort_item){timeline_lifetime(timeline, base).lower, base};
            bans->are_exact &= !is_unused(graph, base);
        }
    }
    sort_items(bases, count);
    struct lister lister = {bans, timeline, bundles, givers};
    grant_permissions(&lister, offsets);
    return add_conflicts(&lister, bases, count);
}
