#include "daemon/planner/pools/choosing.h"

#include "proto/array.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <string.h>

enum {
    FEW_PARTS = 64, /* are packed sooner than threads start */
    LEAST_EFFORT_MS = 10,
};

static void list_loads(struct choosing *choosing)
{
    const struct pool_choice *choice = choosing->choice;
    const struct sections *sections = &choosing->whole.sections;
    uint32_t *first = choosing->first_load;
    for (size_t part = 0; part < choice->parts->count; part++)
        first[item_of_part(choice, part)] +=
            (uint32_t)(pieces_end(sections, part) - pieces_begin(sections, part));
    for (size_t item = 0; item < choice->item_count; item++)
        first[item + 1] += first[item];
    for (uint32_t part = 0; part < choice->parts->count; part++) {
        uint64_t bytes = align_up(choice->parts->buffers[part].size, sections->common_alignment);
        for (const struct piece *p = pieces_begin(sections, part); p < pieces_end(sections, part);
             p++)
            choosing->loads[--first[item_of_part(choice, part)]] =
                (struct load){*p, (int64_t)bytes, part};
    }
}

static bool find_allowed(struct choosing *choosing, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    MP_AUTO_FREE uint64_t *largest = mp_new_array(choice->item_count, sizeof *largest);
    if (!largest)
        return mp_fail_allocation(error);
    for (size_t part = 0; part < choice->parts->count; part++) {
        size_t item = item_of_part(choice, part);
        largest[item] = larger(largest[item], choice->parts->buffers[part].size);
    }
    for (size_t item = 0; item < choice->item_count; item++) {
        uint8_t required = choice->items[item].required;
        unsigned roomy = 0;
        for (size_t pool = 0; pool < choice->pools->count; pool++)
            roomy |= (unsigned)(largest[item] <= choice->pools->items[pool].capacity) << pool;
        if (required == MP_NO_POOL && largest[item] == 0)
            required = 0;
        choosing->allowed[item] = (uint16_t)(required == MP_NO_POOL ? roomy : 1U << required);
        choosing->worth[item] = (double)choice->items[item].traffic;
    }
    return true;
}

static bool placement_init(struct placement *placement, const struct pool_choice *choice)
{
    placement->pools = mp_new_array(choice->item_count, sizeof *placement->pools);
    placement->offsets = mp_new_array(choice->parts->count, sizeof *placement->offsets);
    return placement->pools && placement->offsets;
}

bool choosing_begin(struct choosing *choosing, const struct pool_choice *choice,
                    const struct planner_options *options, struct mp_error *error)
{
    *choosing = (struct choosing){
        .choice = choice,
        .options = options,
        .cutoff = cutoff_for(options),
        .strategy = options->strategy,
    };
    if (!planning_begin(&choosing->whole, choice->parts, options, error))
        return false;
    choosing->loads = mp_new_array(choosing->whole.sections.piece_count, sizeof *choosing->loads);
    choosing->first_load = mp_new_array(choice->item_count + 1, sizeof *choosing->first_load);
    choosing->allowed = mp_new_array(choice->item_count, sizeof *choosing->allowed);
    choosing->worth = mp_new_array(choice->item_count, sizeof *choosing->worth);
    if (!choosing->loads || !choosing->first_load || !choosing->allowed || !choosing->worth ||
        !placement_init(&choosing->trial, choice) || !placement_init(&choosing->best, choice))
        return mp_fail_allocation(error);
    list_loads(choosing);
    return find_allowed(choosing, error);
}

void choosing_clear(struct choosing *choosing)
{
    planning_clear(&choosing->whole);
    free(choosing->loads);
    free(choosing->first_load);
    free(choosing->allowed);
    free(choosing->worth);
    free(choosing->trial.pools);
    free(choosing->trial.offsets);
    free(choosing->best.pools);
    free(choosing->best.offsets);
}

/* Keeps the packer's lowest plan, which it does not return if that misses the capacity. */
struct keeper {
    struct plan_watcher watcher;
    const uint32_t *parts;
    size_t count;
    uint64_t *offsets;
    uint64_t peak;
};

static void keep_plan(struct plan_watcher *watcher, const struct plan *plan,
                      const uint32_t *sequence)
{
    (void)sequence;
    struct keeper *keeper = (struct keeper *)watcher;
    if (plan->peak > keeper->peak)
        return;
    keeper->peak = plan->peak;
    for (size_t k = 0; k < keeper->count; k++)
        keeper->offsets[keeper->parts[k]] = plan->offsets[k];
}

static uint64_t time_for_packing(struct cutoff cutoff, unsigned thrift)
{
    uint64_t ms_left = cutoff_ms_left(cutoff);
    if (ms_left == MP_NONE)
        return MP_NONE;
    return smaller(ms_left >> thrift, thrift >= LEAST_EFFORT ? LEAST_EFFORT_MS : MP_NONE);
}

bool choosing_pack(struct choosing *choosing, const uint8_t *pools, uint8_t pool, uint64_t capacity,
                   unsigned thrift, uint64_t *offsets, struct packed *packed,
                   struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    MP_AUTO_FREE uint32_t *parts = mp_new_array(choice->parts->count, sizeof *parts);
    if (!parts)
        return mp_fail_allocation(error);
    struct keeper keeper = {.watcher = {keep_plan}, .parts = parts, .peak = MP_NONE};
    keeper.offsets = offsets;
    for (uint32_t part = 0; part < choice->parts->count; part++)
        if (pools[item_of_part(choice, part)] == pool)
            parts[keeper.count++] = part;
    packed->peak = packed->bound = 0;
    packed->refusal.code = MP_OK;
    if (keeper.count == 0)
        return true;

    struct planner_options options = {
        .strategy = choosing->options->strategy,
        .capacity = capacity,
        .time_limit_ms = time_for_packing(choosing->cutoff, thrift),
        .threads = keeper.count <= FEW_PARTS && thrift > 1 ? 1 : choosing->options->threads,
        .stop = choosing->options->stop,
        .watcher = &keeper.watcher,
        .thrift = choosing->options->thrift + thrift,
    };
    struct plan plan;
    if (choice->packer->pack(choice->packer, parts, keeper.count, &options, &plan, error)) {
        keeper.peak = MP_NONE;
        keep_plan(&keeper.watcher, &plan, NULL);
        free(plan.offsets);
        packed->peak = plan.peak;
        packed->bound = plan.bound;
        choosing->strategy = plan.strategy;
        return true;
    }
    packed->peak = keeper.peak;
    packed->refusal = *error;
    bool is_stopped = options.stop && atomic_load(options.stop);
    return error->code == MP_NO_FIT || (error->code == MP_UNDECIDED && !is_stopped);
}

size_t choosing_sum_loads(const struct choosing *choosing, const uint8_t *pools, uint8_t pool,
                          uint64_t *loads)
{
    const struct pool_choice *choice = choosing->choice;
    size_t count = choosing->whole.sections.count, fullest = 0;
    memset(loads, 0, (count + 1) * sizeof *loads);
    for (size_t item = 0; item < choice->item_count; item++) {
        if (pools[item] != pool)
            continue;
        for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item);
             l++) {
            loads[l->piece.first] += choice->parts->buffers[l->part].size;
            loads[l->piece.end] -= choice->parts->buffers[l->part].size;
        }
    }
    for (size_t s = 1; s <= count; s++) {
        loads[s] += loads[s - 1];
        if (loads[s] > loads[fullest])
            fullest = s;
    }
    return fullest;
}

void choosing_score(const struct choosing *choosing, const struct placement *placement,
                    uint64_t score[MP_MAX_POOLS])
{
    const struct pool_choice *choice = choosing->choice;
    size_t last = choice->pools->count - 1;
    memset(score, 0, MP_MAX_POOLS * sizeof *score);
    for (size_t item = 0; item < choice->item_count; item++)
        for (size_t pool = 0; pool < placement->pools[item]; pool++)
            score[pool] += choice->items[item].traffic;
    score[last] = placement->peaks[last];
}

bool score_is_lower(const uint64_t *score, const uint64_t *other, size_t count)
{
    for (size_t k = 0; k < count; k++)
        if (score[k] != other[k])
            return score[k] < other[k];
    return false;
}

bool choosing_describe(const struct choosing *choosing, struct plan *plan, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    const struct placement *best = &choosing->best;
    *plan = (struct plan){
        .strategy = choosing->strategy,
        .pools = mp_new_array(choice->parts->count, sizeof *plan->pools),
        .spill_bound = choosing->spill_bound,
    };
    if (!plan->pools)
        return mp_fail_allocation(error);
    plan->offsets = best->offsets;
    for (size_t part = 0; part < choice->parts->count; part++)
        plan->pools[part] = best->pools[item_of_part(choice, part)];
    for (size_t item = 0; item < choice->item_count; item++)
        plan->pool_traffic[best->pools[item]] += choice->items[item].traffic;
    for (size_t pool = 0; pool < choice->pools->count; pool++) {
        plan->pool_peaks[pool] = best->peaks[pool];
        plan->peak += best->peaks[pool];
        plan->bound += best->bounds[pool];
        plan->spill += pool > 0 ? plan->pool_traffic[pool] : 0;
    }
    return true;
}

static bool announce(const struct choosing *choosing, struct mp_error *error)
{
    const struct planner_options *options = choosing->options;
    struct plan plan;
    if (!choosing_describe(choosing, &plan, error))
        return false;
    if (options->watcher)
        options->watcher->see(options->watcher, &plan, NULL);
    if (options->progress) {
        options->progress->bound = plan.bound;
        options->progress->peak = plan.peak;
    }
    free(plan.pools);
    return true;
}

bool choosing_offer(struct choosing *choosing, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    struct placement *best = &choosing->best, *trial = &choosing->trial;
    uint64_t score[MP_MAX_POOLS], best_score[MP_MAX_POOLS];
    choosing_score(choosing, trial, score);
    choosing_score(choosing, best, best_score);
    if (choosing->has_best && score_is_lower(best_score, score, choice->pools->count))
        return true;
    for (uint64_t pool = 0, peak = 0; pool < choice->pools->count; pool++) {
        peak += trial->peaks[pool];
        if (peak > MP_MAX_NUMBER)
            return mp_fail(error, MP_INVALID,
                           "the pools' peaks add up to more than %" PRIu64
                           " bytes; a pinned offset counts from the start of its own pool",
                           MP_MAX_NUMBER);
    }
    memcpy(best->pools, trial->pools, choice->item_count * sizeof *best->pools);
    memcpy(best->offsets, trial->offsets, choice->parts->count * sizeof *best->offsets);
    memcpy(best->peaks, trial->peaks, sizeof best->peaks);
    memcpy(best->bounds, trial->bounds, sizeof best->bounds);
    choosing->has_best = true;
    return announce(choosing, error);
}
