/*
 * Sets a target just below the peak, and presses the plan down to it, which evicts a few bundles.
 * Each goes back where it costs least, and evicts those that are in its way, which then do
 * likewise. A bundle costs more each time it is evicted, so the search does not go round in
 * circles.
 */
#include "daemon/planner/graph/repair.h"

#include "daemon/planner/shared/random.h"
#include "proto/array.h"
#include "proto/numbers.h"

#define HOMELESS MP_NONE

enum {
    BUDGET = 1000000000, /* for the whole fit */
    WORK_PER_RIVAL = 4,
    WORK_PER_EDGE = 12,
    WORK_PER_PRESS = 20, /* and bundle */
    MOST_CACHED_RIVALS = 4000000,
    RANGES = 256,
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

/* A base, by what it takes to tell whether another conflicts with it. */
struct tenant {
    uint32_t bundle;
    uint32_t first, last; /* its earliest first step, and its latest last step */
    uint64_t bottom, top; /* from its bundle's origin */
};

/* Origins that a rival's bundle rules out. */
struct bar {
    uint64_t from, to;
    uint32_t bundle;
};

struct repair {
    struct bundle_fit *fit;
    const struct timeline *timeline;
    struct tenant *tenants; /* per buffer; the bundle is GRAPH_NONE unless it takes bytes */
    struct mp_lists rivals; /* the bases that conflict with a base, found when first needed */
    uint32_t *rivals_at;    /* per base: 1 + the number of its list, or 0 */
    uint64_t *origins;      /* per bundle, or HOMELESS */
    uint64_t *costs;        /* per bundle: of evicting it */
    uint64_t *dents; /* per bundle, in a press: how far it must sink, or MP_NONE once it has */
    uint32_t *homeless;
    size_t homeless_count;
    struct bar *bars;
    size_t bar_count, bar_capacity;
    struct sort_item *edges;
    size_t edge_capacity;
    uint64_t target;
    struct random random;
};

static bool row_has_all(const uint64_t *row, struct mp_list steps)
{
    size_t k = 0;
    while (k < steps.count && row_has(row, steps.items[k]))
        k++;
    return k == steps.count;
}

static bool find_rivals(struct repair *repair, uint32_t base)
{
    const struct timeline *timeline = repair->timeline;
    size_t count = timeline->graph->buffer_count;
    if (repair->rivals.ends && repair->rivals_at[base])
        return true;
    if (repair->rivals.item_count > MOST_CACHED_RIVALS) {
        mp_lists_clear(&repair->rivals);
        memset(repair->rivals_at, 0, count * sizeof *repair->rivals_at);
    }
    uint64_t *scratch = repair->fit->obstacles.scratch;
    const uint64_t *later =
        timeline_common(timeline, timeline->later, mp_list_at(&timeline->lasts, base), scratch);
    const uint64_t *earlier =
        timeline_common(timeline, timeline->earlier, mp_list_at(&timeline->firsts, base),
                        scratch + timeline->row_words);
    size_t window_first = timeline_all_earlier_before(earlier),
           window_end = timeline_all_later_from(timeline, later);
    for (uint32_t other = 0; other < count; other++) {
        const struct tenant *tenant = &repair->tenants[other];
        if (tenant->first < window_end && tenant->last >= window_first &&
            tenant->bundle != GRAPH_NONE && tenant->bundle != repair->tenants[base].bundle &&
            !row_has_all(later, mp_list_at(&timeline->firsts, other)) &&
            !row_has_all(earlier, mp_list_at(&timeline->lasts, other)))
            mp_lists_add(&repair->rivals, other);
    }
    mp_lists_close(&repair->rivals);
    repair->rivals_at[base] = (uint32_t)repair->rivals.count;
    repair->fit->work += count;
    return !repair->rivals.failed && repair->rivals.ends;
}

/* Lists the origins that each placed rival rules out. */
static bool list_bars(struct repair *repair, uint32_t b)
{
    const struct tenant *tenants = repair->tenants;
    const uint64_t *origins = repair->origins;
    size_t count = 0;
    MP_FOR_LIST (base, &repair->fit->bundles->members, b) {
        if (tenants[base].bundle == GRAPH_NONE)
            continue;
        if (!find_rivals(repair, base))
            return false;
        struct mp_list rivals = mp_list_at(&repair->rivals, repair->rivals_at[base] - 1);
        if (!MP_GROW(repair->bars, repair->bar_capacity, count + rivals.count + 1) ||
            !MP_GROW(repair->edges, repair->edge_capacity, 4 * (count + rivals.count) + 1))
            return false;
        uint64_t bottom = tenants[base].bottom, top = tenants[base].top;
        struct bar *bars = repair->bars;
        for (size_t k = 0; k < rivals.count; k++) {
            const struct tenant *rival = &tenants[rivals.items[k]];
            uint64_t origin = origins[rival->bundle];
            uint64_t low = origin + rival->bottom, high = origin + rival->top;
            bars[count] = (struct bar){larger(low + 1, top) - top, high - bottom, rival->bundle};
            count += (origin != HOMELESS) & (high > bottom);
        }
    }
    repair->bar_count = count;
    repair->fit->work += WORK_PER_RIVAL * count;
    return true;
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
};

static void survey(const struct repair *repair, uint64_t limit, struct ranges *ranges)
{
    unsigned shift = 0;
    while ((limit - 1) >> shift >= RANGES)
        shift++;
    size_t count = ((limit - 1) >> shift) + 1;
    *ranges = (struct ranges){shift, count};
    for (size_t k = 0; k < repair->bar_count; k++) {
        const struct bar *bar = &repair->bars[k];
        uint64_t first = smaller((bar->from + ((uint64_t)1 << shift) - 1) >> shift, count);
        uint64_t end = bar->to >= limit ? count : larger(first, bar->to >> shift);
        uint64_t cost = repair->costs[bar->bundle];
        ranges->costs[first] += cost;
        ranges->costs[end] -= cost;
    }
    for (size_t range = 1; range < count; range++)
        ranges->costs[range] += ranges->costs[range - 1];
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
    for (size_t k = 0; k < repair->bar_count; k++) {
        const struct bar *bar = &repair->bars[k];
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
    repair->fit->work += repair->bar_count + WORK_PER_EDGE * count;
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
    size_t low = 0;
    for (size_t range = 1; range < ranges->count; range++)
        low = ranges->costs[range] < ranges->costs[low] ? range : low;
    uint64_t cost = ranges->costs[low];
    size_t high = low;
    while (high < ranges->count && ranges->costs[high] == cost)
        ranges->costs[high++] = MP_NONE;
    return (struct spot){(uint64_t)low << ranges->shift,
                         smaller((uint64_t)high << ranges->shift, limit), cost};
}

/* Drops the bars that touch neither a range that was taken nor origin 0, the last resort. */
static void keep_relevant_bars(struct repair *repair, const struct ranges *ranges)
{
    uint32_t taken_before[RANGES + 1] = {0};
    for (size_t range = 0; range < ranges->count; range++)
        taken_before[range + 1] = taken_before[range] + (ranges->costs[range] == MP_NONE);
    size_t kept = 0;
    for (size_t k = 0; k < repair->bar_count; k++) {
        struct bar bar = repair->bars[k];
        repair->bars[kept] = bar;
        kept +=
            (bar.from == 0) | (taken_before[smaller(bar.from >> ranges->shift, ranges->count)] <
                               taken_before[smaller((bar.to >> ranges->shift) + 1, ranges->count)]);
    }
    repair->fit->work += repair->bar_count;
    repair->bar_count = kept;
}

/* The origin of least cost, at one end of its spot so as to leave the rest in one piece. */
static uint64_t cheapest_origin(struct repair *repair, uint32_t b)
{
    const struct bundle *bundle = &repair->fit->bundles->all[b];
    uint64_t limit = repair->target - bundle->size + 1;
    struct ranges ranges;
    survey(repair, limit, &ranges);
    struct spot looks[MOST_LOOKS], best = {0, 1, MP_NONE};
    for (size_t k = 0; k < MOST_LOOKS; k++)
        looks[k] = take_cheapest(&ranges, limit);
    repair->fit->work += (uint64_t)MOST_LOOKS * RANGES;
    keep_relevant_bars(repair, &ranges);
    for (size_t k = 0; k < MOST_LOOKS && looks[k].cost < best.cost; k++)
        look_within(repair, (struct mp_span){looks[k].from, looks[k].to}, bundle->alignment, &best);
    return random_below(&repair->random, 2) ? align_up(best.from, bundle->alignment)
                                            : (best.to - 1) / bundle->alignment * bundle->alignment;
}

static void evict(struct repair *repair, uint32_t b)
{
    repair->origins[b] = HOMELESS;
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
    if (!list_bars(repair, b))
        return false;
    uint64_t origin = cheapest_origin(repair, b);
    for (size_t k = 0; k < repair->bar_count; k++) {
        uint32_t other = repair->bars[k].bundle;
        if (rules_out(&repair->bars[k], origin) && repair->origins[other] != HOMELESS) {
            evict(repair, other);
            repair->costs[other] += (uint64_t)(cost_growth * (double)base_cost(repair, other) *
                                               (0.5 + random_uniform(&repair->random)));
        }
    }
    repair->origins[b] = origin;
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
    uint64_t *origins = repair->origins, *dents = repair->dents;
    repair->homeless_count = 0;
    for (uint32_t b = 0; b < bundles->count; b++) {
        origins[b] = fit->best_origins[b];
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
        origins[b] -= dent;
        if (!planning_may_go_on(fit->planning, error))
            return false;
        if (!list_bars(repair, b))
            return mp_fail_allocation(error);
        for (size_t i = 0; i < repair->bar_count; i++) {
            const struct bar *bar = &repair->bars[i];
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
            bundle_fit_offer(fit, repair->origins, "auto");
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
    size_t count = timeline->graph->buffer_count;
    MP_AUTO_FREE struct tenant *tenants = mp_new_array(count, sizeof *tenants);
    MP_AUTO_FREE uint32_t *rivals_at = mp_new_array(count, sizeof *rivals_at);
    MP_AUTO_FREE uint64_t *origins = mp_new_array(bundles->count, sizeof *origins);
    MP_AUTO_FREE uint64_t *costs = mp_new_array(bundles->count, sizeof *costs);
    MP_AUTO_FREE uint64_t *dents = mp_new_array(bundles->count, sizeof *dents);
    MP_AUTO_FREE uint32_t *homeless = mp_new_array(bundles->count, sizeof *homeless);
    if (!tenants || !rivals_at || !origins || !costs || !dents || !homeless)
        return mp_fail_allocation(error);
    for (size_t i = 0; i < count; i++)
        tenants[i].bundle = GRAPH_NONE;
    for (uint32_t b = 0; b < bundles->count; b++) {
        MP_FOR_LIST (base, &bundles->members, b) {
            if (takes_bytes(timeline->graph, base))
                tenants[base] = (struct tenant){
                    b, mp_list_item(&timeline->firsts, base, 0),
                    timeline->lasts.items[timeline->lasts.ends[base] - 1], bundles->shift[base],
                    bundles->shift[base] + timeline->graph->buffers[base].size};
        }
    }
    struct repair repair = {fit,     timeline, tenants, {0},     rivals_at,
                            origins, costs,    dents,   homeless};
    bool finished = descend(&repair, error);
    mp_lists_clear(&repair.rivals);
    free(repair.bars);
    free(repair.edges);
    return finished;
}
