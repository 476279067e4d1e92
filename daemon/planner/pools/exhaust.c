#include "daemon/planner/pools/exhaust.h"

#include "proto/array.h"

#include <string.h>

enum {
    MOST_FREE = 16,
    MOST_PIECES = 256,
    BUDGET = 30000000, /* in sections looked at */
    NODE_WORK = 10,
    PACK_WORK_PER_PART = 500,
    OPEN_PACK_WORK = BUDGET / 16, /* one that used all its work, and proved nothing */
    THRIFT = 6,
};

enum verdict {
    UNTRIED,
    FITS,
    MISSES,
};

struct exhaustion {
    struct choosing *choosing;
    size_t pool_count, sections;
    uint32_t free[MOST_FREE]; /* by falling traffic */
    size_t free_count;
    uint64_t *loads;   /* per pool, a row of sections and one more */
    uint8_t *verdicts; /* per pool and set of free items */
    uint32_t sets[MP_MAX_POOLS];
    uint64_t score[MP_MAX_POOLS]; /* no way to go on from here is lower */
    uint64_t best_score[MP_MAX_POOLS];
    uint64_t work;
    bool has_doubts;
};

static bool may_win(const struct exhaustion *e)
{
    return !e->choosing->has_best || score_is_lower(e->score, e->best_score, e->pool_count);
}

/* Puts a free item into a pool or takes it out again. False if the pool is then overfull. */
static bool toggle(struct exhaustion *e, size_t depth, uint8_t pool)
{
    const struct choosing *choosing = e->choosing;
    const struct pool_choice *choice = choosing->choice;
    uint32_t item = e->free[depth];
    e->sets[pool] ^= 1U << depth;
    uint64_t sign = e->sets[pool] >> depth & 1 ? 1 : UINT64_MAX, fullest = 0;
    uint64_t *loads = e->loads + pool * (e->sections + 1);
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++)
        for (size_t s = l->piece.first; s < l->piece.end; s++)
            loads[s] += sign * choice->parts->buffers[l->part].size;
    for (size_t s = 0; s < e->sections; s++)
        fullest = larger(fullest, loads[s]);
    for (size_t k = fastest_allowed(choosing, item); k < pool; k++)
        e->score[k] += sign * choice->items[item].traffic;
    if (pool == e->pool_count - 1)
        e->score[pool] = fullest;
    e->work += NODE_WORK + e->sections;
    return fullest <= choice->pools->items[pool].capacity;
}

static uint8_t *verdict_of(const struct exhaustion *e, size_t pool)
{
    return &e->verdicts[pool << e->free_count | e->sets[pool]];
}

static bool pack(struct exhaustion *e, uint8_t pool, struct mp_error *error)
{
    struct choosing *choosing = e->choosing;
    struct placement *trial = &choosing->trial;
    uint64_t capacity = choosing->choice->pools->items[pool].capacity;
    bool is_last = pool == e->pool_count - 1;
    struct packed packed;
    if (!choosing_pack(choosing, trial->pools, pool, is_last ? MP_NONE : capacity, THRIFT,
                       trial->offsets, &packed, error))
        return false;
    bool is_open = packed.refusal.code == MP_UNDECIDED || (is_last && packed.bound < packed.peak);
    e->has_doubts |= is_open;
    e->work += is_open ? OPEN_PACK_WORK : PACK_WORK_PER_PART * choosing->choice->parts->count;
    *verdict_of(e, pool) = packed.refusal.code == MP_OK && packed.peak <= capacity ? FITS : MISSES;
    trial->peaks[pool] = packed.peak;
    trial->bounds[pool] = packed.bound;
    return true;
}

static bool try_choice(struct exhaustion *e, struct mp_error *error)
{
    for (size_t pool = 0; pool < e->pool_count; pool++)
        if (*verdict_of(e, pool) == MISSES)
            return true;
    for (size_t pool = 0; pool < e->pool_count; pool++) {
        if (!pack(e, (uint8_t)pool, error))
            return false;
        if (*verdict_of(e, pool) == MISSES)
            return true;
    }
    if (!choosing_offer(e->choosing, error))
        return false;
    choosing_score(e->choosing, &e->choosing->best, e->best_score);
    return true;
}

static bool search(struct exhaustion *e, struct mp_error *error)
{
    struct choosing *choosing = e->choosing;
    uint8_t next[MOST_FREE + 1] = {0}; /* the pool to try at each depth */
    for (size_t depth = 0; e->work < BUDGET && !cutoff_is_reached(choosing->cutoff);) {
        if (depth == e->free_count && !try_choice(e, error))
            return false;
        if (depth == e->free_count || next[depth] == e->pool_count) {
            if (depth-- == 0)
                return true;
            toggle(e, depth, next[depth] - 1);
            continue;
        }
        uint8_t pool = next[depth]++;
        if (!is_allowed(choosing, e->free[depth], pool))
            continue;
        choosing->trial.pools[e->free[depth]] = pool;
        if (toggle(e, depth, pool) && may_win(e))
            next[++depth] = 0;
        else
            toggle(e, depth, pool);
    }
    e->has_doubts = true;
    return true;
}

static bool list_free(struct exhaustion *e)
{
    const struct pool_choice *choice = e->choosing->choice;
    for (uint32_t item = 0; item < choice->item_count; item++) {
        if (!has_choice(e->choosing, item))
            continue;
        if (e->free_count == MOST_FREE)
            return false;
        size_t at = e->free_count++;
        for (; at > 0 && choice->items[e->free[at - 1]].traffic < choice->items[item].traffic; at--)
            e->free[at] = e->free[at - 1];
        e->free[at] = item;
    }
    return true;
}

bool exhaust_choices(struct choosing *choosing, bool *is_proved, struct mp_error *error)
{
    const struct sections *sections = &choosing->whole.sections;
    struct exhaustion e = {choosing, choosing->choice->pools->count, sections->count};
    *is_proved = false;
    if (sections->piece_count > MOST_PIECES || !list_free(&e))
        return true;
    MP_AUTO_FREE uint64_t *loads = mp_new_array(e.pool_count * (e.sections + 1), sizeof *loads);
    MP_AUTO_FREE uint8_t *verdicts = mp_new_array(e.pool_count << e.free_count, sizeof *verdicts);
    if (!loads || !verdicts)
        return mp_fail_allocation(error);
    e.loads = loads;
    e.verdicts = verdicts;

    uint8_t *pools = choosing->trial.pools;
    for (size_t item = 0; item < choosing->choice->item_count; item++)
        pools[item] = fastest_allowed(choosing, item);
    choosing_score(choosing, &choosing->trial, e.score);
    choosing_score(choosing, &choosing->best, e.best_score);
    for (size_t k = 0; k < e.free_count; k++)
        pools[e.free[k]] = MP_NO_POOL;
    for (size_t pool = 0; pool < e.pool_count; pool++) {
        uint64_t *row = loads + pool * (e.sections + 1);
        e.score[e.pool_count - 1] = row[choosing_sum_loads(choosing, pools, (uint8_t)pool, row)];
    }
    bool searched = search(&e, error);
    *is_proved = searched && !e.has_doubts;
    return searched;
}
