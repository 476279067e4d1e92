#include "daemon/planner/pools/graph_fill.h"

#include "daemon/planner/graph/bundles.h"
#include "daemon/planner/graph/graph_bound.h"
#include "daemon/planner/graph/obstacles.h"
#include "daemon/planner/pools/graph_packer.h"
#include "daemon/planner/shared/cutoff.h"
#include "daemon/planner/shared/random.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <string.h>

enum {
    FILL_BUDGET = 100000000, /* for each kind of bundles, though there is always one pass */
    WORK_PER_BUNDLE = 200,
    PASSES_PER_BUNDLE = 8,
};

/* What a bundle is ranked by, the highest first. */
enum merit {
    BY_ACCESSES,
    BY_TRAFFIC,
    BY_TRAFFIC_PER_AREA,
    BY_SIZE,
    MERITS,
};

struct filling {
    const struct graph_items *items;
    const struct timeline *timeline;
    struct cutoff cutoff;
    const struct plan *rival;
    size_t rest; /* the pool for whatever those before it cannot take */
    struct obstacles obstacles;
    struct sort_item *order;
    struct plan trial, best;
    bool has_best;
};

static void filling_clear(struct filling *filling)
{
    obstacles_clear(&filling->obstacles);
    free(filling->order);
    free(filling->trial.offsets);
    free(filling->trial.pools);
    free(filling->best.offsets);
    free(filling->best.pools);
}

/* False if an in-place pair has tied together tensors that require different pools. */
static bool find_required(const struct graph_items *items, const struct bundles *bundles,
                          uint8_t *required)
{
    for (size_t b = 0; b < bundles->count; b++) {
        required[b] = MP_NO_POOL;
        MP_FOR_LIST (base, &bundles->members, b) {
            uint8_t pool = required_of_part(items, items->part_of[base]);
            if (pool != MP_NO_POOL && required[b] != MP_NO_POOL && pool != required[b])
                return false;
            required[b] = pool == MP_NO_POOL ? required[b] : pool;
        }
    }
    return true;
}

static double merit_of(const struct filling *filling, const struct bundles *bundles, size_t b,
                       enum merit merit)
{
    if (merit == BY_SIZE)
        return (double)bundles->all[b].size;
    double traffic = 0;
    MP_FOR_LIST (base, &bundles->members, b)
        traffic += (double)filling->items->traffic[filling->items->part_of[base]];
    const struct bundle *bundle = &bundles->all[b];
    if (merit != BY_TRAFFIC)
        traffic /= (double)larger(bundle->size, 1);
    if (merit == BY_TRAFFIC_PER_AREA)
        traffic /= (double)(bundle->lifetime.upper - bundle->lifetime.lower);
    return traffic;
}

/* Those that require a pool come first, and of equals the largest. */
static void rank(struct filling *filling, const struct bundles *bundles, const uint8_t *required,
                 enum merit merit)
{
    struct sort_item *order = filling->order;
    for (uint32_t b = 0; b < bundles->count; b++)
        order[b] = (struct sort_item){~bundles->all[b].size, b};
    sort_items(order, bundles->count);
    for (size_t k = 0; k < bundles->count; k++) {
        double amount = merit_of(filling, bundles, order[k].index, merit);
        uint64_t bits; /* they rise with a number that is not negative */
        memcpy(&bits, &amount, sizeof bits);
        order[k].key = required[order[k].index] == MP_NO_POOL ? ~bits : 0;
    }
    sort_items(order, bundles->count);
}

static uint32_t head_of(const struct filling *filling, const struct bundles *bundles, size_t b)
{
    return filling->items->part_of[mp_list_item(&bundles->members, b, 0)];
}

/*
 * Puts what the best plan has in each pool ahead of the rest, from the top down. That turns the
 * pool over and lets it settle, which opens holes. One bundle jumps the queue, to leave a rut.
 */
static void turn_over(struct filling *filling, const struct bundles *bundles, size_t jumper)
{
    struct sort_item *order = filling->order;
    const struct plan *best = &filling->best;
    for (size_t k = 0; k < bundles->count; k++) {
        uint32_t b = order[k].index, head = head_of(filling, bundles, b);
        uint64_t top = best->offsets[head] - bundles->shift[filling->items->base_of[head]] +
                       bundles->all[b].size;
        order[k].key = best->pools[head] < filling->rest ? ~top : 0;
    }
    sort_items(order, bundles->count);
    for (size_t k = 0; k < bundles->count; k++)
        order[k].key = order[k].index == jumper
                           ? 0
                           : 1U + best->pools[head_of(filling, bundles, order[k].index)];
    sort_items(order, bundles->count);
}

/* The lowest origin at which all members are clear, or one past the capacity. */
static uint64_t find_origin(struct filling *filling, const struct bundles *bundles, size_t b,
                            uint64_t capacity)
{
    struct mp_list members = mp_list_at(&bundles->members, b);
    const struct bundle *bundle = &bundles->all[b];
    uint64_t origin = 0;
    for (size_t k = 0, clear = 0; clear < members.count && origin + bundle->size <= capacity;
         k = (k + 1) % members.count) {
        uint32_t base = members.items[k];
        uint64_t before = origin, shift = bundles->shift[base];
        if (takes_bytes(filling->items->graph, base))
            origin = obstacles_find(&filling->obstacles, base, origin + shift, bundle->alignment) -
                     shift;
        clear = origin == before ? clear + 1 : 1;
    }
    return origin;
}

static void put(struct filling *filling, const struct bundles *bundles, size_t b, size_t pool,
                uint64_t origin)
{
    MP_FOR_LIST (base, &bundles->members, b) {
        uint32_t part = filling->items->part_of[base];
        filling->trial.pools[part] = (uint8_t)pool;
        filling->trial.offsets[part] = origin + bundles->shift[base];
        filling->trial.pool_traffic[pool] += filling->items->traffic[part];
        if (pool < filling->rest && takes_bytes(filling->items->graph, base))
            obstacles_add(&filling->obstacles, base, origin + bundles->shift[base]);
    }
}

/* False if a bundle misses the pool that it requires. The order is used up. */
static bool fill_pools(struct filling *filling, const struct bundles *bundles,
                       const uint8_t *required)
{
    size_t waiting = bundles->count;
    memset(filling->trial.pool_traffic, 0, sizeof filling->trial.pool_traffic);
    filling->obstacles.work += WORK_PER_BUNDLE * waiting;
    for (size_t pool = 0; pool < filling->rest; pool++) {
        uint64_t capacity = filling->items->pools->items[pool].capacity;
        size_t left = 0;
        filling->obstacles.count = 0;
        for (size_t k = 0; k < waiting; k++) {
            uint32_t b = filling->order[k].index;
            bool tries = required[b] == pool ||
                         (required[b] == MP_NO_POOL && !cutoff_is_reached(filling->cutoff));
            uint64_t origin = tries ? find_origin(filling, bundles, b, capacity) : 0;
            if (tries && origin + bundles->all[b].size <= capacity)
                put(filling, bundles, b, pool, origin);
            else if (required[b] == pool)
                return false;
            else
                filling->order[left++].index = b;
        }
        waiting = left;
    }
    for (size_t k = 0; k < waiting; k++) {
        uint32_t b = filling->order[k].index;
        put(filling, bundles, b, required[b] == MP_NO_POOL ? filling->rest : required[b], 0);
    }
    return true;
}

static bool spills_more(const struct filling *filling, const struct plan *a, const struct plan *b)
{
    size_t pool = 0;
    while (pool < filling->rest && a->pool_traffic[pool] == b->pool_traffic[pool])
        pool++;
    return a->pool_traffic[pool] < b->pool_traffic[pool];
}

static void keep_unless_worse(struct filling *filling)
{
    if ((filling->has_best && spills_more(filling, &filling->trial, &filling->best)) ||
        (filling->rival && !spills_more(filling, filling->rival, &filling->trial)))
        return;
    struct plan beaten = filling->best;
    filling->best = filling->trial;
    filling->trial = beaten;
    filling->has_best = true;
}

static bool fill_with(struct filling *filling, enum handovers handovers, struct mp_error *error)
{
    __attribute__((cleanup(bundles_clear))) struct bundles bundles = {0};
    MP_AUTO_FREE uint8_t *required = mp_new_array(filling->items->part_count, sizeof *required);
    if (!required)
        return mp_fail_allocation(error);
    if (!bundles_build(&bundles, filling->timeline, handovers, error))
        return false;
    if (!find_required(filling->items, &bundles, required))
        return true;
    struct random random = {0};
    filling->obstacles.work = 0;
    size_t end = MERITS + (filling->rival ? 0 : PASSES_PER_BUNDLE * bundles.count);
    for (size_t pass = filling->rival ? BY_SIZE : 0;
         pass < end && filling->obstacles.work < FILL_BUDGET &&
         !(filling->has_best && cutoff_is_reached(filling->cutoff));
         pass++) {
        rank(filling, &bundles, required, (enum merit)(pass % MERITS));
        if (pass >= MERITS && filling->has_best)
            turn_over(filling, &bundles, random_below(&random, 2 * (uint32_t)bundles.count));
        if (fill_pools(filling, &bundles, required))
            keep_unless_worse(filling);
    }
    return true;
}

/* The pools from `rest` on have their parts, but no offsets yet. */
static bool finish_pool(struct filling *filling, size_t pool, struct planner_options options,
                        uint32_t *parts, struct mp_error *error)
{
    const struct graph_items *items = filling->items;
    struct plan *best = &filling->best, packed = {0};
    size_t count = 0;
    for (uint32_t part = 0; part < items->part_count; part++)
        if (best->pools[part] == pool)
            parts[count++] = part;
    struct graph_packer packer = graph_packer_for(items, filling->timeline);
    if (pool >= filling->rest) {
        if (!packer.packer.pack(&packer.packer, parts, count, &options, &packed, error))
            return false;
        for (size_t k = 0; k < count; k++)
            best->offsets[parts[k]] = packed.offsets[k];
        best->repeatable &= packed.repeatable;
        free(packed.offsets);
    } else {
        __attribute__((cleanup(graph_share_clear))) struct graph_share share = {0};
        if (!graph_share_build(&share, items, filling->timeline, parts, count, error) ||
            !graph_bound(&share.timeline, MP_NONE, filling->cutoff, &packed.bound, error))
            return false;
    }
    best->bound += packed.bound;
    uint64_t *peak = &best->pool_peaks[pool];
    for (size_t k = 0; k < count; k++)
        if (size_of_part(items, parts[k]) > 0)
            *peak = larger(*peak, best->offsets[parts[k]] + size_of_part(items, parts[k]));
    best->peak += *peak;
    best->spill += pool > 0 ? best->pool_traffic[pool] : 0;
    const struct mp_pool *named = &items->pools->items[pool];
    return *peak <= named->capacity ||
           mp_fail(error, MP_UNDECIDED,
                   "no plan was found, though one may exist: the closest overflows pool \"%s\" by "
                   "%" PRIu64 " bytes",
                   named->name, *peak - named->capacity);
}

static bool finish_pools(struct filling *filling, struct planner_options options,
                         struct cutoff cutoff, struct mp_error *error)
{
    MP_AUTO_FREE uint32_t *parts = mp_new_array(filling->items->part_count, sizeof *parts);
    if (!parts)
        return mp_fail_allocation(error);
    struct plan *best = &filling->best;
    best->peak = best->bound = best->spill = 0;
    options.capacity = MP_NONE;
    options.progress = NULL;
    options.watcher = NULL;
    for (size_t pool = 0; pool < filling->items->pools->count; pool++) {
        best->pool_peaks[pool] = 0;
        options.time_limit_ms = cutoff_ms_left(cutoff);
        if (!finish_pool(filling, pool, options, parts, error))
            return false;
    }
    return true;
}

static bool make_room(struct plan *plan, size_t count)
{
    plan->offsets = mp_new_array(count, sizeof *plan->offsets);
    plan->pools = mp_new_array(count, sizeof *plan->pools);
    return plan->offsets && plan->pools;
}

bool graph_fill(const struct graph_items *items, const struct timeline *timeline,
                const struct planner_options *options, const struct plan *rival, struct plan *plan,
                struct mp_error *error)
{
    const struct mp_pools *pools = items->pools;
    struct cutoff cutoff = cutoff_for(options);
    __attribute__((cleanup(filling_clear))) struct filling filling = {
        items, timeline, cutoff_halfway(cutoff), rival,
        .order = mp_new_array(2 * items->part_count, sizeof *filling.order)};
    if (!filling.order || !obstacles_init(&filling.obstacles, timeline) ||
        !make_room(&filling.trial, items->part_count) ||
        !make_room(&filling.best, items->part_count))
        return mp_fail_allocation(error);
    while (filling.rest + 1 < pools->count && pools->items[filling.rest].capacity != MP_NONE)
        filling.rest++;
    if ((items->graph->in_place.item_count > 0 && !fill_with(&filling, HANDOVERS_ALL, error)) ||
        !fill_with(&filling, HANDOVERS_NONE, error))
        return false;
    if (!filling.has_best)
        return mp_fail(error, MP_UNDECIDED, "no plan was found, though one may exist");

    filling.best.strategy = options->strategy;
    filling.best.repeatable = cutoff.deadline_ms == MP_NONE && !cutoff_is_reached(cutoff);
    /* Packing may spend all of a time limit, so the watcher gets a quick plan before. */
    struct cutoff at_once = {cutoff.stop, now_ms()};
    if (cutoff.deadline_ms != MP_NONE && finish_pools(&filling, *options, at_once, error))
        options->watcher->see(options->watcher, &filling.best, NULL);
    if (!finish_pools(&filling, *options, cutoff, error))
        return false;
    *plan = filling.best;
    filling.best = (struct plan){0};
    return true;
}
