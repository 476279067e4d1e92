#include "daemon/planner/pools/admit.h"

#include "daemon/planner/pools/holes.h"
#include "daemon/planner/pools/selection.h"
#include "daemon/planner/shared/range_max.h"
#include "proto/array.h"

#include <string.h>

enum {
    LARGEST_FIRST_UP_TO = 100000, /* parts */
    FIRST_CUT_SHIFT = 9,          /* the limits first sink by at most 1/2^this of the capacity */
    NEGLIGIBLE_PART = 500,        /* of the spill: not worth another round */
};

struct admission {
    struct choosing *choosing;
    uint8_t pool;
    uint64_t capacity;
    uint32_t *candidates;
    size_t count;
    uint64_t *limits;        /* per section, for the candidates */
    uint8_t *selected;       /* per item, as in a placement */
    uint64_t *base_offsets;  /* of the items that must lie here, packed alone */
    struct placement packed; /* the pool's next version */
    double least_left_out;   /* the worth of the candidates that the trial lacks */
};

static double left_out(const struct admission *a, const uint8_t *pools)
{
    double worth = 0;
    for (size_t k = 0; k < a->count; k++)
        if (pools[a->candidates[k]] != a->pool)
            worth += a->choosing->worth[a->candidates[k]];
    return worth;
}

static uint64_t top_of(const struct admission *a, size_t part)
{
    const struct pool_choice *choice = a->choosing->choice;
    uint64_t size = choice->parts->buffers[part].size;
    bool counts = size > 0 && a->packed.pools[item_of_part(choice, part)] == a->pool;
    return counts ? a->packed.offsets[part] + size : 0;
}

/* Fills the holes of the packed version, and moves it into the trial unless that is better. */
static bool consider(struct admission *a, bool by_size, uint64_t bound, struct mp_error *error)
{
    struct choosing *choosing = a->choosing;
    const struct pool_choice *choice = choosing->choice;
    if (holes_can_be_filled(choosing) &&
        !fill_holes(choosing, a->pool, a->candidates, a->count, by_size, &a->packed, error))
        return false;
    double worth = left_out(a, a->packed.pools);
    if (worth > a->least_left_out)
        return true;
    a->least_left_out = worth;
    struct placement *trial = &choosing->trial;
    memcpy(trial->pools, a->packed.pools, choice->item_count);
    trial->peaks[a->pool] = 0;
    trial->bounds[a->pool] = bound;
    for (size_t part = 0; part < choice->parts->count; part++) {
        if (trial->pools[item_of_part(choice, part)] == a->pool)
            trial->offsets[part] = a->packed.offsets[part];
        trial->peaks[a->pool] = larger(trial->peaks[a->pool], top_of(a, part));
    }
    return true;
}

static void return_to_base(struct admission *a)
{
    memcpy(a->packed.pools, a->selected, a->choosing->choice->item_count);
    for (size_t k = 0; k < a->count; k++)
        a->packed.pools[a->candidates[k]] = MP_NO_POOL;
    memcpy(a->packed.offsets, a->base_offsets,
           a->choosing->choice->parts->count * sizeof *a->base_offsets);
}

/* What is left is still a plan. If an item sticks out that has to stay, only the base is. */
static void evict_what_sticks_out(struct admission *a)
{
    const struct pool_choice *choice = a->choosing->choice;
    for (size_t part = 0; part < choice->parts->count; part++) {
        size_t item = item_of_part(choice, part);
        if (top_of(a, part) <= a->capacity)
            continue;
        if (a->choosing->allowed[item] >> (a->pool + 1) == 0) {
            return_to_base(a);
            return;
        }
        a->packed.pools[item] = MP_NO_POOL;
    }
}

/* Leaves the packer more slack wherever a part stuck out, and more with every round. */
static bool lower_limits(struct admission *a, unsigned round, struct mp_error *error)
{
    const struct sections *sections = &a->choosing->whole.sections;
    size_t leaves = leaves_for(sections->count);
    MP_AUTO_FREE uint64_t *cuts = mp_new_array(2 * leaves, sizeof *cuts);
    if (!cuts)
        return mp_fail_allocation(error);
    uint64_t most = (a->capacity >> surplus(FIRST_CUT_SHIFT, 2 * (uint64_t)round)) + 1;
    for (size_t part = 0; part < a->choosing->choice->parts->count; part++)
        if (top_of(a, part) > a->capacity && has_pieces(sections, part))
            range_max_raise(cuts, leaves, whole_span(sections, part),
                            smaller(top_of(a, part) - a->capacity, most));
    range_max_finish(cuts, leaves);
    for (size_t s = 0; s < sections->count; s++)
        a->limits[s] = surplus(a->limits[s], cuts[leaves + s]);
    return true;
}

static bool pack_selected(struct admission *a, unsigned thrift, struct packed *packed,
                          struct mp_error *error)
{
    struct placement *next = &a->packed;
    memcpy(next->pools, a->selected, a->choosing->choice->item_count);
    if (!choosing_pack(a->choosing, next->pools, a->pool, a->capacity, thrift, next->offsets,
                       packed, error))
        return false;
    /* A capacity that is refused at once leaves no plan to evict from. */
    return packed->peak != MP_NONE || choosing_pack(a->choosing, next->pools, a->pool, MP_NONE,
                                                    LEAST_EFFORT, next->offsets, packed, error);
}

static bool run_rounds(struct admission *a, struct effort effort, struct mp_error *error)
{
    struct choosing *choosing = a->choosing;
    struct selection selection = {a->pool, a->candidates, a->count, a->limits, effort.budget};
    for (unsigned round = 0; round < effort.rounds; round++) {
        if (round > 0 && cutoff_is_reached(choosing->cutoff))
            break;
        if (!select_items(choosing, &selection, a->selected, error))
            return false;
        selection.budget = effort.budget / 4 + round;
        double hope = left_out(a, a->selected), enough = hope + hope / NEGLIGIBLE_PART;
        if (round > 0 && a->least_left_out <= enough)
            break;
        struct packed packed;
        if (!pack_selected(a, effort.thrift, &packed, error))
            return false;
        if (packed.peak == MP_NONE)
            break;
        if (packed.peak <= a->capacity)
            return consider(a, false, packed.bound, error);
        if (!lower_limits(a, round, error))
            return false;
        evict_what_sticks_out(a);
        if (!consider(a, false, 0, error))
            return false;
        if (a->least_left_out <= enough)
            break;
    }
    return true;
}

static bool try_largest_first(struct admission *a, struct mp_error *error)
{
    if (a->least_left_out == 0 || a->choosing->choice->parts->count > LARGEST_FIRST_UP_TO ||
        !holes_can_be_filled(a->choosing))
        return true;
    return_to_base(a);
    return consider(a, true, 0, error);
}

/* `limits` has one entry to spare. */
static void find_limits(struct admission *a)
{
    const struct choosing *choosing = a->choosing;
    for (size_t item = 0; item < choosing->choice->item_count; item++) {
        if (choosing->trial.pools[item] != a->pool)
            continue;
        for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item);
             l++) {
            a->limits[l->piece.first] += (uint64_t)l->bytes;
            a->limits[l->piece.end] -= (uint64_t)l->bytes;
        }
    }
    for (uint64_t s = 0, taken = 0; s < choosing->whole.sections.count; s++) {
        taken += a->limits[s];
        a->limits[s] = surplus(padded_capacity(choosing, a->pool), taken);
    }
}

bool admit_items(struct choosing *choosing, uint8_t pool, struct effort effort,
                 struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    size_t items = choice->item_count, parts = choice->parts->count;
    MP_AUTO_FREE uint32_t *candidates = mp_new_array(items, sizeof *candidates);
    MP_AUTO_FREE uint64_t *limits =
        mp_new_array(choosing->whole.sections.count + 1, sizeof *limits);
    MP_AUTO_FREE uint8_t *selected = mp_new_array(items, sizeof *selected);
    MP_AUTO_FREE uint8_t *pools = mp_new_array(items, sizeof *pools);
    MP_AUTO_FREE uint64_t *base_offsets = mp_new_array(parts, sizeof *base_offsets);
    MP_AUTO_FREE uint64_t *offsets = mp_new_array(parts, sizeof *offsets);
    if (!candidates || !limits || !selected || !pools || !base_offsets || !offsets)
        return mp_fail_allocation(error);
    struct admission a = {
        .choosing = choosing,
        .pool = pool,
        .capacity = choice->pools->items[pool].capacity,
        .candidates = candidates,
        .limits = limits,
        .selected = memcpy(selected, choosing->trial.pools, items),
        .base_offsets = memcpy(base_offsets, choosing->trial.offsets, parts * sizeof *offsets),
        .packed = {pools, offsets},
    };
    for (uint32_t item = 0; item < items; item++)
        if (selected[item] == MP_NO_POOL && is_allowed(choosing, item, pool))
            candidates[a.count++] = item;
    a.least_left_out = left_out(&a, selected);
    find_limits(&a);
    return a.count == 0 || (run_rounds(&a, effort, error) && try_largest_first(&a, error));
}
