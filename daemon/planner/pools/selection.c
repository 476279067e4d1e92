#include "daemon/planner/pools/selection.h"

#include "daemon/planner/pools/anneal.h"
#include "daemon/planner/shared/random.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

enum greedy_order {
    EARLIEST_END, /* the best there is, if items could be split and all had equal accesses */
    HINTED,
    MOST_WORTH,
    LEAST_AREA,
    LATEST_START,
    GREEDY_ORDERS,
};

enum {
    HIGHEST_LOG = 256,
    FINE_KEYS = 1024, /* for each doubling */
    COARSE_KEYS = 4,
    ITEMS_PER_LOOK_AT_CLOCK = 4096,
};

static struct entrant describe(const struct choosing *choosing, uint32_t item)
{
    double area = 0, bytes = 1;
    for (const struct load *l = loads_begin(choosing, item); l < loads_end(choosing, item); l++) {
        area += (double)l->bytes * (l->piece.end - l->piece.first);
        bytes = bytes > (double)l->bytes ? bytes : (double)l->bytes;
    }
    return (struct entrant){
        .item = item,
        .span = span_of_item(choosing, item),
        .log_worth = (float)rough_log2(choosing->worth[item] + 0x1p-10),
        .log_bytes = (float)rough_log2(bytes),
        .log_length = (float)rough_log2(area / bytes),
    };
}

static uint64_t falling(double logarithm, unsigned keys)
{
    return (uint64_t)((HIGHEST_LOG - logarithm) * keys + 0.5);
}

static uint64_t key_of(const struct entrant *e, enum greedy_order order, bool is_hinted)
{
    uint64_t by_rate = falling(e->log_worth - e->log_bytes, COARSE_KEYS) << 32;
    switch (order) {
    case EARLIEST_END:
        return by_rate | e->span.end;
    case LATEST_START:
        return by_rate | (UINT32_MAX - e->span.first);
    case LEAST_AREA:
        return falling(e->log_worth - e->log_bytes - e->log_length, FINE_KEYS);
    default:
        return (uint64_t)(order == HINTED && !is_hinted) << 32 | falling(e->log_worth, FINE_KEYS);
    }
}

/* Enters the candidates that fit alone, and meet a section that cannot hold them all. */
static void enter(struct contest *contest, const struct selection *selection, uint8_t *pools,
                  struct sort_item *order)
{
    const struct choosing *choosing = contest->choosing;
    size_t count = 0;
    room_reset(contest->room, selection->limits);
    for (size_t k = 0; k < selection->count; k++) {
        uint32_t item = selection->candidates[k];
        if (room_has_space(contest->room, choosing, item))
            order[count++].index = item;
        else
            pools[item] = MP_NO_POOL;
    }
    for (size_t k = 0; k < count; k++)
        room_take(contest->room, choosing, order[k].index);
    for (size_t k = 0; k < count; k++) {
        uint32_t item = order[k].index;
        const struct load *l = loads_begin(choosing, item), *end = loads_end(choosing, item);
        while (l < end && room_least_in(contest->room, l->piece) >= 0)
            l++;
        if (l == end)
            pools[item] = selection->pool;
        else
            order[contest->count++] = (struct sort_item){span_of_item(choosing, item).first, item};
    }
    sort_items(order, contest->count);
    for (size_t k = 0; k < contest->count; k++)
        contest->entrants[k] = describe(choosing, order[k].index);
}

/* Returns the worth that it kept. */
static double keep_in_order(struct contest *contest, const struct sort_item *order, bool *kept,
                            struct cutoff cutoff)
{
    double worth = 0;
    bool is_cut = false;
    for (size_t k = 0; k < contest->count; k++) {
        uint32_t item = contest->entrants[order[k].index].item;
        is_cut |= k % ITEMS_PER_LOOK_AT_CLOCK == 0 && cutoff_is_reached(cutoff);
        kept[order[k].index] = !is_cut && room_has_space(contest->room, contest->choosing, item);
        if (kept[order[k].index]) {
            room_take(contest->room, contest->choosing, item);
            worth += contest->choosing->worth[item];
        }
    }
    return worth;
}

static void keep_greedily(struct contest *contest, const struct selection *selection,
                          const uint8_t *pools, struct sort_item *order, bool *kept)
{
    struct cutoff cutoff = contest->choosing->cutoff;
    double most = -1;
    for (enum greedy_order by = 0; by < GREEDY_ORDERS && (by == 0 || !cutoff_is_reached(cutoff));
         by++) {
        size_t hints = 0;
        for (uint32_t k = 0; k < contest->count; k++) {
            const struct entrant *entrant = &contest->entrants[k];
            bool is_hinted = pools[entrant->item] == selection->pool;
            hints += is_hinted;
            order[k] = (struct sort_item){key_of(entrant, by, is_hinted), k};
        }
        if (by == HINTED && hints == 0)
            continue;
        sort_items(order, contest->count);
        room_reset(contest->room, selection->limits);
        /* A time limit waits for the first pass. */
        double worth = keep_in_order(contest, order, kept,
                                     by == 0 ? (struct cutoff){cutoff.stop, MP_NONE} : cutoff);
        for (size_t k = 0; worth > most && k < contest->count; k++)
            contest->entrants[k].is_kept = kept[k];
        most = worth > most ? worth : most;
    }
    room_reset(contest->room, selection->limits);
    for (size_t k = 0; k < contest->count; k++)
        if (contest->entrants[k].is_kept)
            contest_set(contest, &contest->entrants[k], true);
}

bool select_items(const struct choosing *choosing, const struct selection *selection,
                  uint8_t *pools, struct mp_error *error)
{
    MP_AUTO_FREE struct entrant *entrants = mp_new_array(selection->count, sizeof *entrants);
    MP_AUTO_FREE struct sort_item *order = mp_new_array(2 * selection->count, sizeof *order);
    MP_AUTO_FREE bool *kept = mp_new_array(selection->count, sizeof *kept);
    struct room room;
    if (!entrants || !order || !kept || !room_init(&room, choosing->whole.sections.count))
        return mp_fail_allocation(error);
    struct contest contest = {choosing, &room, entrants, 0};
    enter(&contest, selection, pools, order);
    keep_greedily(&contest, selection, pools, order, kept);
    bool done = anneal(&contest, selection->budget, cutoff_halfway(choosing->cutoff), error);
    for (size_t k = 0; k < contest.count; k++)
        pools[entrants[k].item] = entrants[k].is_kept ? selection->pool : MP_NO_POOL;
    free(room.nodes);
    return done;
}
