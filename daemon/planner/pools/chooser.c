#include "daemon/planner/pools/chooser.h"

#include "daemon/planner/pools/admit.h"
#include "daemon/planner/pools/exhaust.h"
#include "daemon/planner/pools/shortage.h"
#include "daemon/planner/pools/spill_bound.h"
#include "daemon/planner/strategies/strategies.h"
#include "proto/array.h"

#include <string.h>

enum {
    BUDGET = 60000000,  /* for the first selections of all pools: about a quarter of a second */
    MANY_PARTS = 20000, /* from here on, each packing takes long however little it searches */
    HUGE_PARTS = 300000,
    MOST_RETRIES = 12,
    MOST_RETRIES_IF_MANY = 3,
    FINAL_THRIFT = 1,
};

struct chooser {
    struct choosing choosing;
    uint64_t *loads;          /* scratch: per section, and one more */
    double pressure;          /* the worth that a byte gains if it relieves a pool that is short */
    uint64_t least_shortage;  /* of the passes that failed */
    struct mp_error shortage; /* describes that pass */
    bool is_hopeless;         /* a pool missed with only the items that have no choice */
    bool is_proved;           /* nothing beats the best plan, or there is none */
};

/* Raises the worth of the items that are live where the pool is short, so earlier pools take them.
 */
static void press(struct chooser *chooser, uint8_t pool, uint64_t peak)
{
    struct choosing *choosing = &chooser->choosing;
    const struct pool_choice *choice = choosing->choice;
    uint64_t *loads = chooser->loads;
    uint64_t fullest = loads[choosing_sum_loads(choosing, choosing->trial.pools, pool, loads)];
    uint64_t bearable = surplus(choice->pools->items[pool].capacity, surplus(peak, fullest));
    uint64_t *short_before = loads; /* counts sections, in place of the loads */
    for (uint64_t s = 0, count = 0; s <= choosing->whole.sections.count; s++) {
        bool is_short = loads[s] > bearable;
        short_before[s] = count;
        count += is_short;
    }
    for (size_t item = 0; item < choice->item_count; item++)
        for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++)
            choosing->worth[item] +=
                chooser->pressure * (double)l->bytes *
                (double)(short_before[l->piece.end] - short_before[l->piece.first]);
    chooser->pressure *= 2;
}

static bool note_shortage(struct chooser *chooser, uint8_t pool, struct packed *packed,
                          struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    struct placement *trial = &choosing->trial;
    uint64_t capacity = choosing->choice->pools->items[pool].capacity;
    chooser->is_proved = chooser->is_hopeless && packed->refusal.code == MP_NO_FIT;
    if (packed->peak == MP_NONE && !choosing_pack(choosing, trial->pools, pool, MP_NONE,
                                                  LEAST_EFFORT, trial->offsets, packed, error))
        return false;
    if (packed->peak == MP_NONE) {
        *error = packed->refusal;
        return false;
    }
    if (surplus(packed->peak, capacity) < chooser->least_shortage) {
        chooser->least_shortage = surplus(packed->peak, capacity);
        shortage_describe(choosing, pool, packed, chooser->loads, &chooser->shortage);
    }
    press(chooser, pool, packed->peak);
    return true;
}

/* Gives a pool the items that cannot go on to a later one. False if any of them had a choice. */
static bool assign_last_chances(struct choosing *choosing, uint8_t pool)
{
    bool is_endless = choosing->choice->pools->items[pool].capacity == MP_NONE, is_forced = true;
    for (size_t item = 0; item < choosing->choice->item_count; item++) {
        if (choosing->trial.pools[item] == MP_NO_POOL && is_allowed(choosing, item, pool) &&
            (is_endless || choosing->allowed[item] >> (pool + 1) == 0)) {
            choosing->trial.pools[item] = pool;
            is_forced &= !has_choice(choosing, item);
        }
    }
    return is_forced;
}

/* Fills the pools in turn, and offers the plan if all of them pack. */
static bool run_pass(struct chooser *chooser, struct effort effort, struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    const struct pool_choice *choice = choosing->choice;
    struct placement *trial = &choosing->trial;
    memset(trial->pools, MP_NO_POOL, choice->item_count);
    for (size_t k = 0; k < choice->pools->count; k++) {
        uint8_t pool = (uint8_t)k;
        uint64_t capacity = choice->pools->items[pool].capacity;
        bool is_forced = assign_last_chances(choosing, pool);
        unsigned thrift = is_forced ? 0 : effort.thrift;
        if (capacity == MP_NONE)
            thrift = LEAST_EFFORT;
        struct packed packed;
        if (!choosing_pack(choosing, trial->pools, pool, capacity, thrift, trial->offsets, &packed,
                           error))
            return false;
        if (packed.refusal.code != MP_OK) {
            chooser->is_hopeless = is_forced && !choosing->has_best;
            return note_shortage(chooser, pool, &packed, error);
        }
        trial->peaks[pool] = packed.peak;
        trial->bounds[pool] = packed.bound;
        if (capacity != MP_NONE && !admit_items(choosing, pool, effort, error))
            return false;
        size_t fullest = choosing_sum_loads(choosing, trial->pools, pool, chooser->loads);
        trial->bounds[pool] = larger(trial->bounds[pool], chooser->loads[fullest]);
    }
    return choosing_offer(choosing, error);
}

static bool has_all_in_fastest(const struct choosing *choosing)
{
    for (size_t item = 0; choosing->has_best && item < choosing->choice->item_count; item++)
        if (choosing->best.pools[item] != fastest_allowed(choosing, item))
            return false;
    return choosing->has_best;
}

static bool is_worth_a_pass(const struct chooser *chooser)
{
    return !chooser->is_hopeless && !has_all_in_fastest(&chooser->choosing) &&
           !cutoff_is_reached(chooser->choosing.cutoff);
}

static bool run_passes(struct chooser *chooser, struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    const struct mp_pools *pools = choosing->choice->pools;
    size_t parts = choosing->choice->parts->count;
    uint64_t budget = ((uint64_t)BUDGET >> choosing->options->thrift) / larger(pools->count - 1, 1);
    const struct effort quick = {0, 1, LEAST_EFFORT}, retry = {budget / 8, 2, 6};
    struct effort full = {budget, 5, 4};
    bool has_many = parts >= MANY_PARTS;
    if (has_many)
        full.rounds = parts >= HUGE_PARTS ? 1 : 2;

    /* A quick plan is there for the watcher, and for whoever stops the work. */
    if (!run_pass(chooser, quick, error) ||
        (is_worth_a_pass(chooser) && !run_pass(chooser, full, error)))
        return false;
    for (unsigned k = 0; k < (has_many ? MOST_RETRIES_IF_MANY : MOST_RETRIES); k++)
        if (!choosing->has_best && is_worth_a_pass(chooser) && !run_pass(chooser, retry, error))
            return false;
    return true;
}

/* Lowers the peak of the slowest pool that is in use. */
static bool polish(struct chooser *chooser, struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    const struct pool_choice *choice = choosing->choice;
    struct placement *trial = &choosing->trial, *best = &choosing->best;
    uint8_t pool = (uint8_t)(choice->pools->count - 1);
    while (pool > 0 && best->peaks[pool] == 0)
        pool--;
    if (best->peaks[pool] == best->bounds[pool] || cutoff_is_reached(choosing->cutoff))
        return true;
    struct packed packed;
    unsigned thrift =
        has_all_in_fastest(choosing) || choosing->cutoff.deadline_ms != MP_NONE ? 0 : FINAL_THRIFT;
    memcpy(trial->offsets, best->offsets, choice->parts->count * sizeof *best->offsets);
    if (!choosing_pack(choosing, best->pools, pool, MP_NONE, thrift, trial->offsets, &packed,
                       error))
        return false;
    best->bounds[pool] = larger(best->bounds[pool], packed.bound);
    if (packed.peak >= best->peaks[pool])
        return true;
    memcpy(trial->pools, best->pools, choice->item_count);
    memcpy(trial->peaks, best->peaks, sizeof best->peaks);
    memcpy(trial->bounds, best->bounds, sizeof best->bounds);
    trial->peaks[pool] = packed.peak;
    return choosing_offer(choosing, error);
}

static bool run_stages(struct chooser *chooser, struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    if (!shortage_check(choosing, chooser->loads, error) || !spill_bound_find(choosing, error) ||
        !run_passes(chooser, error))
        return false;
    if (is_worth_a_pass(chooser) && !exhaust_choices(choosing, &chooser->is_proved, error))
        return false;
    if (!choosing->has_best)
        return shortage_fail(&chooser->shortage, chooser->is_proved, error);
    return polish(chooser, error);
}

static bool conclude(struct chooser *chooser, struct plan *plan, struct mp_error *error)
{
    struct choosing *choosing = &chooser->choosing;
    const struct planner_options *options = choosing->options;
    if (!choosing_describe(choosing, plan, error))
        return false;
    choosing->best.offsets = NULL;
    size_t last = choosing->choice->pools->count - 1;
    plan->optimal =
        chooser->is_proved ||
        (has_all_in_fastest(choosing) && choosing->best.peaks[last] == choosing->best.bounds[last]);
    if (plan->optimal)
        plan->spill_bound = plan->spill;
    plan->repeatable = options->time_limit_ms == MP_NONE && !cutoff_is_reached(choosing->cutoff);
    return true;
}

/* A first pressure well below the usual traffic of a byte. */
static double first_pressure(const struct pool_choice *choice)
{
    double traffic = 1, bytes = 1;
    for (size_t item = 0; item < choice->item_count; item++)
        traffic += (double)choice->items[item].traffic;
    for (size_t part = 0; part < choice->parts->count; part++)
        bytes += (double)choice->parts->buffers[part].size;
    return traffic / bytes / 16;
}

bool choose_pools(const struct pool_choice *choice, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error)
{
    *plan = (struct plan){0};
    struct planner_options named = *options;
    if (!strategy_find(options->strategy, &named.strategy, error))
        return false;
    struct chooser chooser = {.pressure = first_pressure(choice), .least_shortage = MP_NONE};
    bool chosen = choosing_begin(&chooser.choosing, choice, &named, error);
    if (chosen) {
        chooser.loads =
            mp_new_array(chooser.choosing.whole.sections.count + 1, sizeof *chooser.loads);
        chosen = chooser.loads ? run_stages(&chooser, error) : mp_fail_allocation(error);
    }
    /* Work that was stopped still gives the best plan that it had. */
    chosen = (chosen || (error->code == MP_UNDECIDED && chooser.choosing.has_best)) &&
             conclude(&chooser, plan, error);
    free(chooser.loads);
    choosing_clear(&chooser.choosing);
    return chosen;
}
