/*
 * Where streams seldom wait for each other, a base conflicts with thousands, of which few lie at
 * the addresses in question. Both are sets of bits, so those few are quick to find.
 */
#include "daemon/planner/graph/rivals.h"

#include "proto/array.h"
#include "proto/numbers.h"

enum {
    MOST_CACHED_WORDS = 2000000,
    WORK_PER_RIVAL = 4,
    WORDS_PER_WORK = 3,
};

/* A base, by what it takes to tell whether another conflicts with it. */
struct tenant {
    uint32_t bundle;      /* GRAPH_NONE unless it takes bytes */
    uint32_t first, last; /* its earliest first step, and its latest last step */
    uint64_t bottom, top; /* from its bundle's origin */
};

bool rivals_init(struct rivals *rivals, const struct timeline *timeline,
                 const struct bundles *bundles, uint64_t peak, uint64_t *work)
{
    size_t count = timeline->graph->buffer_count, words = count / 64 + 1;
    size_t slots = smaller(count, MOST_CACHED_WORDS / words);
    *rivals = (struct rivals){
        .timeline = timeline,
        .bundles = bundles,
        .origins = mp_new_array(bundles->count, sizeof *rivals->origins),
        .tenants = mp_new_array(count, sizeof *rivals->tenants),
        .words = words,
        .present = mp_new_array(words * RANGES, sizeof *rivals->present),
        .conflicts = mp_new_array(slots * words, sizeof *rivals->conflicts),
        .owners = mp_new_array(slots, sizeof *rivals->owners),
        .slots = slots,
        .scratch = mp_new_array(2 * timeline->row_words, sizeof *rivals->scratch),
    };
    rivals->work = work;
    if (!rivals->origins || !rivals->tenants || !rivals->present || !rivals->conflicts ||
        !rivals->owners || !rivals->scratch)
        return false;
    while (peak >> rivals->shift >= RANGES)
        rivals->shift++;
    for (size_t i = 0; i < count; i++)
        rivals->tenants[i].bundle = GRAPH_NONE;
    for (uint32_t b = 0; b < bundles->count; b++) {
        rivals->origins[b] = HOMELESS;
        MP_FOR_LIST (base, &bundles->members, b) {
            if (takes_bytes(timeline->graph, base))
                rivals->tenants[base] = (struct tenant){
                    b, mp_list_item(&timeline->firsts, base, 0),
                    timeline->lasts.items[timeline->lasts.ends[base] - 1], bundles->shift[base],
                    bundles->shift[base] + timeline->graph->buffers[base].size};
        }
    }
    return true;
}

void rivals_clear(struct rivals *rivals)
{
    free(rivals->origins);
    free(rivals->bars);
    free(rivals->tenants);
    free(rivals->present);
    free(rivals->conflicts);
    free(rivals->owners);
    free(rivals->scratch);
}

static void flip_presence(struct rivals *rivals, uint32_t bundle)
{
    uint64_t origin = rivals->origins[bundle];
    MP_FOR_LIST (base, &rivals->bundles->members, bundle) {
        const struct tenant *tenant = &rivals->tenants[base];
        if (origin == HOMELESS || tenant->bundle == GRAPH_NONE)
            continue;
        size_t first = (origin + tenant->bottom) >> rivals->shift,
               last = (origin + tenant->top - 1) >> rivals->shift;
        for (size_t range = first; range <= last; range++)
            rivals->present[(size_t)base / 64 * RANGES + range] ^= (uint64_t)1 << base % 64;
        *rivals->work += 1 + (last - first) / WORDS_PER_WORK;
    }
}

void rivals_move(struct rivals *rivals, uint32_t bundle, uint64_t origin)
{
    if (origin == rivals->origins[bundle])
        return;
    flip_presence(rivals, bundle);
    rivals->origins[bundle] = origin;
    flip_presence(rivals, bundle);
}

static bool row_has_all(const uint64_t *row, struct mp_list steps)
{
    size_t k = 0;
    while (k < steps.count && row_has(row, steps.items[k]))
        k++;
    return k == steps.count;
}

static const uint64_t *conflicts_of(struct rivals *rivals, uint32_t base)
{
    const struct timeline *timeline = rivals->timeline;
    size_t count = timeline->graph->buffer_count, slot = base % rivals->slots;
    uint64_t *set = rivals->conflicts + slot * rivals->words;
    if (rivals->owners[slot] == base + 1)
        return set;
    rivals->owners[slot] = base + 1;
    memset(set, 0, rivals->words * sizeof *set);
    const uint64_t *later = timeline_common(timeline, timeline->later,
                                            mp_list_at(&timeline->lasts, base), rivals->scratch);
    const uint64_t *earlier =
        timeline_common(timeline, timeline->earlier, mp_list_at(&timeline->firsts, base),
                        rivals->scratch + timeline->row_words);
    size_t window_first = timeline_all_earlier_before(earlier),
           window_end = timeline_all_later_from(timeline, later);
    for (uint32_t other = 0; other < count; other++) {
        const struct tenant *tenant = &rivals->tenants[other];
        if (tenant->first < window_end && tenant->last >= window_first &&
            tenant->bundle != GRAPH_NONE && tenant->bundle != rivals->tenants[base].bundle &&
            !row_has_all(later, mp_list_at(&timeline->firsts, other)) &&
            !row_has_all(earlier, mp_list_at(&timeline->lasts, other)))
            set[other / 64] |= (uint64_t)1 << other % 64;
    }
    *rivals->work += count;
    return set;
}

/* Lists the ranges that the tenant may have bytes in, if its origin is in one of `origins`. */
static size_t list_reach(const struct rivals *rivals, const struct tenant *tenant,
                         const struct range_set *origins, uint32_t *reach)
{
    size_t count = 0, next = 0;
    for (size_t w = 0; w < MP_COUNT_OF(origins->bits); w++) {
        for (uint64_t bits = origins->bits[w]; bits; bits &= bits - 1) {
            size_t range = 64 * w + (size_t)__builtin_ctzll(bits);
            size_t end = smaller(range + ((tenant->top - 1) >> rivals->shift) + 2, RANGES);
            for (next = larger(next, range + (tenant->bottom >> rivals->shift)); next < end; next++)
                reach[count++] = (uint32_t)next;
        }
    }
    return count;
}

static bool add_bars(struct rivals *rivals, uint32_t base, const struct range_set *within)
{
    const struct tenant *tenants = rivals->tenants;
    const uint64_t *conflicts = conflicts_of(rivals, base), *origins = rivals->origins;
    uint32_t reach[RANGES];
    size_t reached = within ? list_reach(rivals, &tenants[base], within, reach) : 0;
    size_t count = rivals->bar_count, words_read = rivals->words;
    if (!MP_GROW(rivals->bars, rivals->bar_capacity, count + 64 * rivals->words))
        return false;
    uint64_t bottom = tenants[base].bottom, top = tenants[base].top;
    struct bar *bars = rivals->bars;
    for (size_t w = 0; w < rivals->words; w++) {
        if (!conflicts[w])
            continue;
        uint64_t present = within ? 0 : UINT64_MAX;
        for (size_t k = 0; k < reached; k++)
            present |= rivals->present[w * RANGES + reach[k]];
        words_read += reached;
        for (uint64_t bits = conflicts[w] & present; bits; bits &= bits - 1) {
            const struct tenant *rival = &tenants[64 * w + (size_t)__builtin_ctzll(bits)];
            uint64_t origin = origins[rival->bundle];
            uint64_t low = origin + rival->bottom, high = origin + rival->top;
            bars[count] = (struct bar){larger(low + 1, top) - top, high - bottom, rival->bundle};
            count += (origin != HOMELESS) & (high > bottom);
        }
    }
    *rivals->work += words_read / WORDS_PER_WORK + WORK_PER_RIVAL * (count - rivals->bar_count);
    rivals->bar_count = count;
    return true;
}

bool rivals_list_bars(struct rivals *rivals, uint32_t bundle, const struct range_set *within)
{
    rivals->bar_count = 0;
    MP_FOR_LIST (base, &rivals->bundles->members, bundle) {
        if (rivals->tenants[base].bundle != GRAPH_NONE && !add_bars(rivals, base, within))
            return false;
    }
    return true;
}
