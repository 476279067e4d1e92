#include "daemon/planner/graph/plan_overlaps.h"

#include "daemon/planner/graph/bans.h"
#include "daemon/planner/graph/congruence.h"
#include "daemon/planner/shared/sort.h"
#include "proto/numbers.h"

enum {
    FEW_PERMANENT = 6, /* so many bundles that live all the time hardly slow the search */
    SHORTEST_SET_ASIDE = 8,
    MOST_THRIFT = 32,
};

/* Long-lived bundles may be set aside in a band at the bottom. The search places the others. */
struct layout {
    struct bundles bundles;
    uint64_t *origins;  /* per bundle */
    uint32_t *index_of; /* per bundle: its item, or GRAPH_NONE */
    uint64_t alignment; /* a multiple of every bundle's, as the band's height is */
    uint64_t band;
    struct spacing_item *items;
    uint64_t *offsets; /* per item */
    size_t item_count;
    struct bans bans;
};

static void layout_clear(struct layout *layout)
{
    bundles_clear(&layout->bundles);
    free(layout->origins);
    free(layout->index_of);
    free(layout->items);
    free(layout->offsets);
    free(layout->bans.all);
}

static bool layout_init(struct layout *layout, const struct timeline *timeline,
                        struct mp_error *error)
{
    if (!bundles_build(&layout->bundles, timeline, HANDOVERS_NONE, error))
        return false;
    size_t count = layout->bundles.count;
    layout->origins = mp_new_array(count, sizeof *layout->origins);
    layout->index_of = mp_new_array(count, sizeof *layout->index_of);
    layout->items = mp_new_array(count, sizeof *layout->items);
    layout->offsets = mp_new_array(count, sizeof *layout->offsets);
    return (layout->origins && layout->index_of && layout->items && layout->offsets) ||
           mp_fail_allocation(error);
}

static bool lives_for(const struct bundle *bundle, uint64_t steps)
{
    return bundle->size > 0 && bundle->lifetime.upper - bundle->lifetime.lower >= steps;
}

/* Those that live for so many steps keep their order, and close up. False when out of memory. */
static bool set_aside(struct layout *layout, const uint64_t *offsets, uint64_t steps)
{
    const struct bundles *bundles = &layout->bundles;
    MP_AUTO_FREE struct sort_item *aside = mp_new_array(2 * bundles->count, sizeof *aside);
    if (!aside)
        return false;
    size_t count = layout->item_count = 0;
    for (uint32_t b = 0; b < bundles->count; b++) {
        const struct bundle *bundle = &bundles->all[b];
        uint32_t head = mp_list_item(&bundles->members, b, 0);
        uint64_t origin = offsets[head] - bundles->shift[head];
        layout->index_of[b] = GRAPH_NONE;
        if (lives_for(bundle, steps)) {
            aside[count++] = (struct sort_item){origin, b};
        } else if (bundle->size > 0) {
            size_t item = layout->index_of[b] = (uint32_t)layout->item_count++;
            layout->items[item] = (struct spacing_item){bundle->size, bundle->alignment, MP_NONE};
            layout->offsets[item] = origin;
        }
    }
    sort_items(aside, count);
    uint64_t top = 0, drop = 0, alignment = layout->alignment;
    for (size_t k = 0; k < count; k++) {
        drop += surplus(aside[k].key - drop, top) / alignment * alignment;
        layout->origins[aside[k].index] = aside[k].key - drop;
        top = larger(top, aside[k].key - drop + bundles->all[aside[k].index].size);
    }
    layout->band = align_up(top, alignment);
    return true;
}

/* Sets more and more aside until the bans are few enough, if they ever are. */
static bool list_bans(struct layout *layout, const struct timeline *timeline,
                      const uint64_t *offsets, struct cutoff cutoff)
{
    struct congruence common = {1, 0};
    bool can_set_aside = true;
    size_t permanent = 0;
    for (size_t b = 0; b < layout->bundles.count; b++) {
        const struct bundle *bundle = &layout->bundles.all[b];
        can_set_aside &= congruence_combine(&common, (struct congruence){bundle->alignment, 0});
        permanent += lives_for(bundle, timeline->end);
    }
    layout->alignment = common.modulus;
    uint64_t steps = timeline->end + (uint64_t)(!can_set_aside || permanent <= FEW_PERMANENT);
    do {
        free(layout->bans.all);
        layout->bans.all = NULL;
        if (!set_aside(layout, offsets, steps) ||
            !bans_list(&layout->bans, timeline, &layout->bundles, layout->index_of, offsets))
            return false;
        steps = steps > timeline->end ? timeline->end : steps / 4;
    } while (layout->bans.are_too_many && can_set_aside && steps >= SHORTEST_SET_ASIDE &&
             !cutoff_is_reached(cutoff));
    return true;
}

/* The bytes set aside that could be cut out of any plan, with all above them sinking as far. */
static uint64_t permanent_bytes(const struct layout *layout, const struct graph *graph)
{
    uint64_t bytes = 0;
    for (size_t b = 0; b < layout->bundles.count; b++) {
        struct mp_list members = mp_list_at(&layout->bundles.members, b);
        if (layout->index_of[b] != GRAPH_NONE || members.count != 1)
            continue;
        const struct graph_buffer *base = &graph->buffers[members.items[0]];
        if (base->from_start && base->to_end && base->size % layout->alignment == 0)
            bytes += base->size;
    }
    return bytes;
}

bool plan_overlaps(struct planning *planning, const struct timeline *timeline,
                   struct mp_error *error)
{
    const struct planner_options *options = planning->options;
    struct cutoff cutoff = {options->stop, planning->deadline_ms};
    __attribute__((cleanup(layout_clear))) struct layout layout = {0};
    if (!planning_may_go_on(planning, error) || !layout_init(&layout, timeline, error))
        return false;
    if (!list_bans(&layout, timeline, planning->best, cutoff))
        return mp_fail_allocation(error);
    if (layout.bans.are_too_many)
        return planning_may_go_on(planning, error);

    struct spacing spacing = {
        .items = layout.items,
        .item_count = layout.item_count,
        .bans = layout.bans.all,
        .ban_count = layout.bans.count,
        .capacity =
            options->capacity == MP_NONE ? MP_NONE : surplus(options->capacity, layout.band),
        .budget = cutoff.deadline_ms != MP_NONE
                      ? MP_NONE
                      : (uint64_t)SPACING_BUDGET >> smaller(options->thrift, MOST_THRIFT),
        .cutoff = cutoff,
        .offsets = layout.offsets,
        .bound = surplus(planning->proved, layout.band),
    };
    if (!spacing_lower(&spacing))
        return mp_fail_allocation(error);
    if (layout.bans.are_exact)
        planning_prove(planning, spacing.bound + permanent_bytes(&layout, timeline->graph));
    for (size_t b = 0; b < layout.bundles.count; b++)
        if (layout.index_of[b] != GRAPH_NONE)
            layout.origins[b] = layout.band + layout.offsets[layout.index_of[b]];
    bundles_expand(&layout.bundles, layout.origins, planning->trial);
    planning_offer(planning, "auto");
    return planning_may_go_on(planning, error);
}
