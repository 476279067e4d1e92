/*
 * Let every piece spill any share of its bytes, at its item's traffic per byte: its rate. For the
 * pieces of some rate or more, the fewest bytes that must go are found by one sweep, which always
 * drops those that stay longest. Those bytes pay at least that rate, so a ladder of rates adds up.
 */
#include "daemon/planner/pools/spill_bound.h"

#include "daemon/planner/pools/leaders.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"

#include <string.h>

enum {
    RATE_UNITS = 64, /* in one access */
    RUNGS = 16,
    SWEEP_BUDGET = 4000000, /* in pieces, for all rungs after the first */
};

struct share {
    struct piece piece;
    uint64_t bytes, rate;
};

struct stay {
    uint32_t end;
    uint64_t bytes;
};

struct sweep {
    struct share *shares;
    size_t count;
    struct sort_item *by_start;
    const uint64_t *required; /* per section: the bytes that cannot leave */
    uint64_t capacity;
    size_t sections;
    uint64_t *ending;  /* per section: the bytes that end before it */
    struct stay *heap; /* the latest end first */
    size_t heap_count;
};

static void push(struct sweep *sweep, struct stay stay)
{
    size_t at = sweep->heap_count++;
    for (; at > 0 && sweep->heap[(at - 1) / 2].end < stay.end; at = (at - 1) / 2)
        sweep->heap[at] = sweep->heap[(at - 1) / 2];
    sweep->heap[at] = stay;
}

static void pop(struct sweep *sweep)
{
    struct stay *heap = sweep->heap, last = heap[--sweep->heap_count];
    size_t at = 0;
    for (size_t child = 1; child < sweep->heap_count; at = child, child = 2 * at + 1) {
        child += child + 1 < sweep->heap_count && heap[child + 1].end > heap[child].end;
        if (heap[child].end <= last.end)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

static uint64_t fewest_bytes_dropped(struct sweep *sweep, uint64_t least_rate)
{
    uint64_t live = 0, dropped = 0;
    memset(sweep->ending, 0, (sweep->sections + 1) * sizeof *sweep->ending);
    sweep->heap_count = 0;
    for (size_t s = 0, next = 0; s < sweep->sections; s++) {
        live -= sweep->ending[s];
        for (; next < sweep->count && sweep->by_start[next].key == s; next++) {
            const struct share *share = &sweep->shares[sweep->by_start[next].index];
            if (share->rate < least_rate)
                continue;
            push(sweep, (struct stay){share->piece.end, share->bytes});
            sweep->ending[share->piece.end] += share->bytes;
            live += share->bytes;
        }
        for (uint64_t room = surplus(sweep->capacity, sweep->required[s]); live > room;) {
            struct stay *longest = &sweep->heap[0];
            uint64_t bytes = smaller(longest->bytes, live - room);
            sweep->ending[longest->end] -= bytes;
            live -= bytes;
            dropped += bytes;
            longest->bytes -= bytes;
            if (longest->bytes == 0)
                pop(sweep);
        }
    }
    return dropped;
}

/* Every rounding is downwards. */
static void list_shares(struct sweep *sweep, const struct choosing *choosing, size_t item)
{
    const struct mp_buffer *parts = choosing->choice->parts->buffers;
    const struct load *first = loads_begin(choosing, item), *end = loads_end(choosing, item);
    uint64_t traffic = choosing->choice->items[item].traffic, bytes = 0;
    for (const struct load *l = first; l < end; l++)
        bytes = smaller(bytes + parts[l->part].size, MP_MAX_NUMBER);
    if (bytes == 0 || bytes == MP_MAX_NUMBER)
        return;
    uint64_t most = MP_MAX_NUMBER / RATE_UNITS;
    uint64_t rate = smaller(traffic / bytes, most) * RATE_UNITS +
                    smaller(traffic % bytes, most) * RATE_UNITS / bytes;
    for (const struct load *l = first; l < end && rate > 0; l++)
        sweep->shares[sweep->count++] = (struct share){l->piece, parts[l->part].size, rate};
}

/* The rungs split the traffic evenly. The result is at most that traffic, so nothing overflows. */
static uint64_t climb_rates(struct sweep *sweep, struct sort_item *by_rate, struct cutoff cutoff)
{
    double total = 0, passed = 0, next_rung = 0;
    for (uint32_t k = 0; k < sweep->count; k++) {
        const struct share *share = &sweep->shares[k];
        sweep->by_start[k] = (struct sort_item){share->piece.first, k};
        by_rate[k] = (struct sort_item){share->rate, k};
        total += (double)share->rate * (double)share->bytes;
    }
    sort_items(sweep->by_start, sweep->count);
    sort_items(by_rate, sweep->count);
    double spacing = total / (double)smaller(RUNGS, 1 + SWEEP_BUDGET / (sweep->count + 1));
    uint64_t bound = 0, fractions = 0, paid = 0;
    for (size_t k = 0; k < sweep->count && (k == 0 || !cutoff_is_reached(cutoff)); k++) {
        const struct share *share = &sweep->shares[by_rate[k].index];
        passed += (double)share->rate * (double)share->bytes;
        if (share->rate == paid || passed < next_rung)
            continue;
        uint64_t bytes = fewest_bytes_dropped(sweep, share->rate), step = share->rate - paid;
        bound += bytes * (step / RATE_UNITS) + bytes / RATE_UNITS * (step % RATE_UNITS);
        fractions += bytes % RATE_UNITS * (step % RATE_UNITS);
        paid = share->rate;
        next_rung = passed + spacing;
    }
    return bound + (fractions + RATE_UNITS - 1) / RATE_UNITS;
}

bool spill_bound_find(struct choosing *choosing, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    size_t pieces = choosing->whole.sections.piece_count, sections = choosing->whole.sections.count;
    MP_AUTO_FREE struct share *shares = mp_new_array(pieces, sizeof *shares);
    MP_AUTO_FREE struct sort_item *by_start = mp_new_array(2 * pieces, sizeof *by_start);
    MP_AUTO_FREE struct sort_item *by_rate = mp_new_array(2 * pieces, sizeof *by_rate);
    MP_AUTO_FREE struct stay *heap = mp_new_array(pieces, sizeof *heap);
    MP_AUTO_FREE uint64_t *required = mp_new_array(sections + 1, sizeof *required);
    MP_AUTO_FREE uint64_t *ending = mp_new_array(sections + 1, sizeof *ending);
    MP_AUTO_FREE uint8_t *pools = mp_new_array(choice->item_count, sizeof *pools);
    if (!shares || !by_start || !by_rate || !heap || !required || !ending || !pools)
        return mp_fail_allocation(error);
    struct sweep sweep = {shares,   0,      by_start, required, choice->pools->items[0].capacity,
                          sections, ending, heap,     0};
    choosing->spill_bound = 0;
    for (size_t item = 0; item < choice->item_count; item++) {
        pools[item] = choosing->allowed[item] == 1 ? 0 : MP_NO_POOL;
        if (!is_allowed(choosing, item, 0))
            choosing->spill_bound += choice->items[item].traffic;
        else if (has_choice(choosing, item))
            list_shares(&sweep, choosing, item);
    }
    choosing_sum_loads(choosing, pools, 0, required);
    uint64_t whole = 0, split = climb_rates(&sweep, by_rate, cutoff_halfway(choosing->cutoff));
    if (!leaders_find_spill(choosing, required, &whole, error))
        return false;
    choosing->spill_bound += larger(whole, split);
    return true;
}
