/*
 * Sets a target just below the peak, and presses the plan down to it, which evicts a few bundles.
 * Each goes back where it costs least, and evicts those that are in its way, which then do
 * likewise. A bundle costs more each time it is evicted, so the search does not go round in
 * circles.
 */
#include "daemon/planner/graph/repair.h"

#include "daemon/planner/graph/rivals.h"
#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum {
    BUDGET = 1000000000, /* for the whole fit */
    WORK_PER_EDGE = 12,
    WORK_PER_PRESS = 20, /* and bundle */
    MANY_BARS = 400,
    SHORTLIST_RANGES = 32,
    SHORTLIST_USES = 30,
    MOST_LOOKS = 6,
    DRAWS = 5,
    FEW_EDGES = 48,
    MOST_STEPS = 100, /* from the peak to the bound */
    MOST_FAILURES = 30,
    FIRST_PATIENCE = 400,
    MOST_PATIENCE_PER_BUNDLE = 10,
};

/* Evicting a bundle costs a fixed sum, and a part of another by its share of the target. */
static const double cost_per_bundle = 10000, cost_per_target = 1000000;
/* How much of that an eviction adds on average, and how much of the sum outlives a press. */
static const double cost_growth = 0.5, cost_memory = 0.5;

/*
 * Most addresses are taken many times over by other streams, and stay so. A bundle with many rivals
 * therefore looks everywhere only now and then, and otherwise in the ranges that were cheapest.
 */
struct shortlist {
    struct range_set ranges;
    uint32_t uses_left;
};

struct repair {
    struct bundle_fit *fit;
    struct rivals rivals;
    struct shortlist *shortlists; /* per bundle */
    uint64_t *costs;              /* per bundle: of evicting it */
    uint64_t *dents; /* per bundle, in a press: how far it must sink, or MP_NONE once it has */
    uint32_t *homeless;
    size_t homeless_count;
    struct sort_item *edges;
    size_t edge_capacity;
    uint64_t target;
    struct random random;
};

static bool list_bars_on(struct repair *repair, uint32_t b, uint64_t origin)
{
    struct range_set within = {0};
    range_set_add(&within, origin >> repair->rivals.shift);
    return rivals_list_bars(&repair->rivals, b, &within);
}

static bool rules_out(const struct bar *bar, uint64_t origin)
{
    return origin - bar->from < bar->to - bar->from;
}

/*
 * Sorting all the bars would take most of the time. So the origins below `limit` are cut into a few
 * coarse ranges, each with the cost of the bars that cover it whole: the least that it can cost.
 */
struct ranges {
    unsigned shift;
    size_t count;
    uint64_t costs[RANGES + 1];
    uint16_t open[RANGES]; /* those worth a look, rising */
    size_t open_count;
    struct range_set taken;
};

static void survey(const struct repair *repair, uint64_t limit, struct ranges *ranges)
{
    unsigned shift = repair->rivals.shift;
    size_t count = ((limit - 1) >> shift) + 1;
    *ranges = (struct ranges){shift, count};
    for (size_t k = 0; k < repair->rivals.bar_count; k++) {
        const struct bar *bar = &repair->rivals.bars[k];
        uint64_t first = smaller((bar->from + ((uint64_t)1 << shift) - 1) >> shift, count);
        uint64_t end = bar->to >= limit ? count : larger(first, bar->to >> shift);
        uint64_t cost = repair->costs[bar->bundle];
        ranges->costs[first] += cost;
        ranges->costs[end] -= cost;
    }
    for (size_t range = 1; range < count; range++)
        ranges->costs[range] += ranges->costs[range - 1];
}

static void draw_up(struct shortlist *shortlist, const struct ranges *ranges)
{
    struct sort_item by_cost[2 * RANGES];
    for (uint32_t range = 0; range < ranges->count; range++)
        by_cost[range] = (struct sort_item){ranges->costs[range], range};
    sort_items(by_cost, ranges->count);
    *shortlist = (struct shortlist){.uses_left = SHORTLIST_USES};
    for (size_t k = 0; k < smaller(SHORTLIST_RANGES, ranges->count); k++)
        range_set_add(&shortlist->ranges, by_cost[k].index);
}

/* Lists the bars for the ranges that are worth a look. */
static bool survey_for(struct repair *repair, uint32_t b, uint64_t limit, struct ranges *ranges)
{
    struct shortlist *shortlist = &repair->shortlists[b];
    const struct range_set *within = shortlist->uses_left > 0 ? &shortlist->ranges : NULL;
    if (!rivals_list_bars(&repair->rivals, b, within))
        return false;
    survey(repair, limit, ranges);
    for (size_t range = 0; range < ranges->count; range++) {
        ranges->open[ranges->open_count] = (uint16_t)range;
        ranges->open_count += !within || row_has(within->bits, range);
    }
    if (within) {
        shortlist->uses_left--;
    } else if (repair->rivals.bar_count > MANY_BARS) {
        draw_up(shortlist, ranges);
        repair->fit->work += (uint64_t)WORK_PER_EDGE * RANGES;
    }
    return true;
}

/* A radix sort is slow to start. */
static void sort_edges(struct sort_item *edges, size_t count)
{
    if (count > FEW_EDGES) {
        sort_items(edges, count);
        return;
    }
    for (size_t k = 1; k < count; k++) {
        struct sort_item edge = edges[k];
        size_t at = k;
        for (; at > 0 && edges[at - 1].key > edge.key; at--)
            edges[at] = edges[at - 1];
        edges[at] = edge;
    }
}

/* Origins that all cost the same. */
struct spot {
    uint64_t from, to, cost;
};

/*
 * Finds the cheapest spot in a span of origins, and of those the tightest. An edge's index is twice
 * the rival's bundle, plus one where its bar ends.
 */
static void look_within(struct repair *repair, struct mp_span span, uint64_t alignment,
                        struct spot *best)
{
    struct sort_item *edges = repair->edges;
    size_t count = 0;
    uint64_t cost = 0;
    for (size_t k = 0; k < repair->rivals.bar_count; k++) {
        const struct bar *bar = &repair->rivals.bars[k];
        if ((bar->to <= span.lower) | (bar->from >= span.upper))
            continue;
        if (bar->from <= span.lower)
            cost += repair->costs[bar->bundle];
        else
            edges[count++] = (struct sort_item){bar->from, 2 * bar->bundle};
        if (bar->to < span.upper)
            edges[count++] = (struct sort_item){bar->to, 2 * bar->bundle + 1};
    }
    sort_edges(edges, count);
    repair->fit->work += repair->rivals.bar_count + WORK_PER_EDGE * count;
    for (uint64_t k = 0, from = span.lower; k <= count; k++) {
        uint64_t to = k < count ? edges[k].key : span.upper;
        if ((cost < best->cost || (cost == best->cost && to - from < best->to - best->from)) &&
            align_up(from, alignment) < to)
            *best = (struct spot){from, to, cost};
        if (k < count) {
            uint64_t change = repair->costs[edges[k].index / 2];
            cost += edges[k].index % 2 ? -change : change;
        }
        from = to;
    }
}

/* Takes the cheapest run of ranges that is left. */
static struct spot take_cheapest(struct ranges *ranges, uint64_t limit)
{
    size_t at = 0;
    uint64_t cost = MP_NONE;
    for (size_t k = 0; k < ranges->open_count; k++) {
        at = ranges->costs[ranges->open[k]] < cost ? k : at;
        cost = smaller(cost, ranges->costs[ranges->open[k]]);
    }
    size_t low = ranges->open[at], high = low;
    for (; cost != MP_NONE && at < ranges->open_count && ranges->open[at] == high &&
           ranges->costs[high] == cost;
         at++, high++) {
        ranges->costs[high] = MP_NONE;
        range_set_add(&ranges->taken, high);
    }
    return (struct spot){(uint64_t)low << ranges->shift,
                         smaller((uint64_t)high << ranges->shift, limit), cost};
}

/* Drops the bars that touch no range that was taken. */
static void keep_relevant_bars(struct repair *repair, const struct ranges *ranges)
{
    uint32_t taken_before[RANGES + 1] = {0};
    for (size_t range = 0; range < ranges->count; range++)
        taken_before[range + 1] = taken_before[range] + row_has(ranges->taken.bits, range);
    size_t kept = 0;
    for (size_t k = 0; k < repair->rivals.bar_count; k++) {
        struct bar bar = repair->rivals.bars[k];
        repair->rivals.bars[kept] = bar;
        kept += (taken_before[smaller(bar.from >> ranges->shift, ranges->count)] <
                 taken_before[smaller((bar.to >> ranges->shift) + 1, ranges->count)]);
    }
    repair->fit->work += repair->rivals.bar_count;
    repair->rivals.bar_count = kept;
}

/*
 * The origin of least cost, at one end of its spot so as to leave the rest in one piece. The bars
 * on it stay listed. False when out of memory.
 */
static bool find_cheapest_origin(struct repair *repair, uint32_t b, uint64_t *origin)
{
    const struct bundle *bundle = &repair->fit->bundles->all[b];
    uint64_t limit = repair->target - bundle->size + 1;
    struct ranges ranges;
    if (!survey_for(repair, b, limit, &ranges))
        return false;
    struct spot looks[MOST_LOOKS], best = {0, 1, MP_NONE};
    for (size_t k = 0; k < MOST_LOOKS; k++)
        looks[k] = take_cheapest(&ranges, limit);
    repair->fit->work += RANGES + MOST_LOOKS * ranges.open_count;
    keep_relevant_bars(repair, &ranges);
    if (!MP_GROW(repair->edges, repair->edge_capacity, 4 * repair->rivals.bar_count + 1))
        return false;
    for (size_t k = 0; k < MOST_LOOKS && looks[k].cost < best.cost; k++)
        look_within(repair, (struct mp_span){looks[k].from, looks[k].to}, bundle->alignment, &best);
    *origin = random_below(&repair->random, 2)
                  ? align_up(best.from, bundle->alignment)
                  : (best.to - 1) / bundle->alignment * bundle->alignment;
    /* If no spot had an aligned origin, 0 is the last resort. */
    return best.cost != MP_NONE || list_bars_on(repair, b, *origin);
}

static void evict(struct repair *repair, uint32_t b)
{
    rivals_move(&repair->rivals, b, HOMELESS);
    repair->homeless[repair->homeless_count++] = b;
}

static uint64_t base_cost(const struct repair *repair, uint32_t b)
{
    double share = (double)repair->fit->bundles->all[b].size / (double)repair->target;
    return (uint64_t)(cost_per_bundle + cost_per_target * share);
}

/* The costliest of a few: it is the hardest to place, and the others fit around it. */
static uint32_t pick_homeless(struct repair *repair)
{
    uint32_t *pick = NULL;
    for (int k = 0; k < DRAWS; k++) {
        uint32_t *drawn =
            &repair->homeless[random_below(&repair->random, (uint32_t)repair->homeless_count)];
        pick = !pick || repair->costs[*drawn] > repair->costs[*pick] ? drawn : pick;
    }
    uint32_t b = *pick;
    *pick = repair->homeless[--repair->homeless_count];
    return b;
}

static bool rehouse_one(struct repair *repair)
{
    uint32_t b = pick_homeless(repair);
    uint64_t origin;
    if (!find_cheapest_origin(repair, b, &origin))
        return false;
    for (size_t k = 0; k < repair->rivals.bar_count; k++) {
        uint32_t other = repair->rivals.bars[k].bundle;
        if (rules_out(&repair->rivals.bars[k], origin) &&
            repair->rivals.origins[other] != HOMELESS) {
            evict(repair, other);
            repair->costs[other] += (uint64_t)(cost_growth * (double)base_cost(repair, other) *
                                               (0.5 + random_uniform(&repair->random)));
        }
    }
    rivals_move(&repair->rivals, b, origin);
    return true;
}

/*
 * Presses the best plan down to the target. From the top, each bundle sinks as far as it must and
 * presses on those below, down to the `seam`, where they are evicted instead.
 */
static bool press(struct repair *repair, uint64_t seam, struct mp_error *error)
{
    struct bundle_fit *fit = repair->fit;
    const struct bundles *bundles = fit->bundles;
    const uint64_t *origins = repair->rivals.origins;
    uint64_t *dents = repair->dents;
    repair->homeless_count = 0;
    for (uint32_t b = 0; b < bundles->count; b++) {
        rivals_move(&repair->rivals, b, fit->best_origins[b]);
        dents[b] = larger(origins[b] + bundles->all[b].size, repair->target) - repair->target;
        repair->costs[b] =
            base_cost(repair, b) + (uint64_t)(cost_memory * (double)repair->costs[b]);
        fit->order[b] = (struct sort_item){~origins[b], b};
    }
    sort_items(fit->order, bundles->count);
    fit->work += WORK_PER_PRESS * bundles->count;
    for (size_t k = 0; k < bundles->count; k++) {
        uint32_t b = fit->order[k].index;
        uint64_t dent = align_up(dents[b], bundles->all[b].alignment);
        dents[b] = MP_NONE;
        if (dent == 0)
            continue;
        if (origins[b] < larger(seam, dent)) {
            evict(repair, b);
            continue;
        }
        rivals_move(&repair->rivals, b, origins[b] - dent);
        if (!planning_may_go_on(fit->planning, error))
            return false;
        if (!list_bars_on(repair, b, origins[b]))
            return mp_fail_allocation(error);
        for (size_t i = 0; i < repair->rivals.bar_count; i++) {
            const struct bar *bar = &repair->rivals.bars[i];
            if (!rules_out(bar, origins[b]) || origins[bar->bundle] == HOMELESS)
                continue;
            if (dents[bar->bundle] == MP_NONE)
                evict(repair, bar->bundle);
            else
                dents[bar->bundle] = larger(dents[bar->bundle], bar->to - origins[b]);
        }
    }
    return planning_may_go_on(fit->planning, error);
}

/* Gives up once `patience` moves in a row have not brought the homeless to a new low. */
static bool rehouse_all(struct repair *repair, size_t patience, struct mp_error *error)
{
    for (size_t fewest = SIZE_MAX, futile = 0; repair->homeless_count > 0 && futile < patience &&
                                               bundle_fit_has_budget(repair->fit, BUDGET);) {
        if (!planning_may_go_on(repair->fit->planning, error))
            return false;
        if (!rehouse_one(repair))
            return mp_fail_allocation(error);
        futile = repair->homeless_count < fewest ? 0 : futile + 1;
        fewest = smaller(fewest, repair->homeless_count);
    }
    return true;
}

static bool descend(struct repair *repair, struct mp_error *error)
{
    struct bundle_fit *fit = repair->fit;
    size_t count = fit->bundles->count;
    uint64_t floor = fit->planning->proved;
    for (size_t b = 0; b < count; b++)
        floor = larger(floor, fit->bundles->all[b].size);
    bool timed = fit->planning->deadline_ms != MP_NONE;
    size_t patience = smaller(FIRST_PATIENCE, count);
    for (size_t failures = 0; bundle_fit_has_budget(fit, BUDGET) && fit->best_peak > floor &&
                              (timed || failures < MOST_FAILURES);) {
        /* Small steps succeed more often, but a small graph has only large ones to take. */
        uint64_t steps = random_below(&repair->random, (uint32_t)smaller(MOST_STEPS, count));
        steps = 1 + larger(steps, smaller(MOST_STEPS / 3, count / MOST_STEPS));
        repair->target = fit->best_peak - larger(1, (fit->best_peak - floor) / steps);
        if (!press(repair, (uint64_t)((double)repair->target * random_uniform(&repair->random)),
                   error) ||
            !rehouse_all(repair, patience, error))
            return false;
        if (repair->homeless_count == 0) {
            bundle_fit_offer(fit, repair->rivals.origins, "auto");
            failures = 0;
        } else {
            patience = smaller(patience + patience / 16 + 1, MOST_PATIENCE_PER_BUNDLE * count);
            failures++;
        }
    }
    return true;
}

bool repair_plan(struct bundle_fit *fit, const struct timeline *timeline, struct mp_error *error)
{
    const struct bundles *bundles = fit->bundles;
    MP_AUTO_FREE struct shortlist *shortlists = mp_new_array(bundles->count, sizeof *shortlists);
    MP_AUTO_FREE uint64_t *costs = mp_new_array(bundles->count, sizeof *costs);
    MP_AUTO_FREE uint64_t *dents = mp_new_array(bundles->count, sizeof *dents);
    MP_AUTO_FREE uint32_t *homeless = mp_new_array(bundles->count, sizeof *homeless);
    if (!shortlists || !costs || !dents || !homeless)
        return mp_fail_allocation(error);
    struct repair repair = {fit, {0}, shortlists, costs, dents, homeless};
    bool finished = rivals_init(&repair.rivals, timeline, bundles, fit->best_peak, &fit->work)
                        ? descend(&repair, error)
                        : mp_fail_allocation(error);
    rivals_clear(&repair.rivals);
    free(repair.edges);
    return finished;
}
