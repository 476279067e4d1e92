#include "daemon/planner/search/leeway.h"

#include "proto/numbers.h"

#include <string.h>

enum {
    MOST_RISES = 1 << 23
};

/* A side keeps the offset of `to` at least `distance` above that of `from`. */
struct push {
    uint32_t from, to;
    int64_t distance;
};

struct rise {
    int64_t value;
    uint32_t limit, previous; /* the rise of this limit before it */
    uint32_t side, cause;     /* what passed on which other rise */
};

/* The two rises that left no room for the other side. */
struct grounds {
    uint32_t near, far;
};

static int64_t round_up(int64_t value, uint64_t alignment)
{
    if ((alignment & (alignment - 1)) == 0)
        return (int64_t)(((uint64_t)value + alignment - 1) & ~(alignment - 1));
    int64_t rest = value % (int64_t)alignment;
    return value - rest + (rest > 0 ? (int64_t)alignment : 0);
}

static uint64_t alignment_at(const struct leeway *leeway, uint32_t limit)
{
    return leeway->spacing->items[limit / 2].alignment;
}

/* Distances beyond the peak are all alike, and cutting them keeps sums from overflowing. */
static struct push new_push(const struct spacing *spacing, uint32_t from, uint32_t to,
                            int64_t distance, int64_t peak)
{
    distance = distance > peak ? peak + 1 : distance < -peak ? -peak : distance;
    uint64_t common = common_divisor(spacing->items[from].alignment, spacing->items[to].alignment);
    return (struct push){from, to, round_up(distance, common)};
}

/* A plan can sink until every offset is a sum of pins and distances, rounded to alignments. */
static uint64_t find_unit(const struct leeway *leeway)
{
    const struct spacing *spacing = leeway->spacing;
    uint64_t unit = 0;
    for (size_t side = 0; side < 2 * spacing->ban_count; side++)
        unit = common_divisor((uint64_t)llabs(leeway->pushes[side].distance), unit);
    for (size_t i = 0; i < spacing->item_count; i++) {
        const struct spacing_item *item = &spacing->items[i];
        unit =
            common_divisor(item->size, common_divisor(item->pin == MP_NONE ? 0 : item->pin, unit));
    }
    uint64_t aligned = unit;
    for (size_t i = 0; i < spacing->item_count; i++)
        aligned = common_divisor(spacing->items[i].alignment, aligned);
    for (size_t i = 0; i < spacing->item_count; i++)
        if (unit % spacing->items[i].alignment != 0)
            return aligned;
    return larger(unit, 1);
}

static bool list_arcs(struct leeway *leeway)
{
    struct mp_lists sources = {0};
    for (size_t side = 0; side < 2 * leeway->spacing->ban_count; side++) {
        mp_lists_add(&sources, 2 * (size_t)leeway->pushes[side].from);
        mp_lists_add(&sources, 2 * (size_t)leeway->pushes[side].to + 1);
        mp_lists_close(&sources);
    }
    bool listed = !sources.failed;
    if (listed)
        mp_lists_invert(&leeway->arcs, &sources, 2 * leeway->spacing->item_count);
    mp_lists_clear(&sources);
    return listed && !leeway->arcs.failed;
}

bool leeway_init(struct leeway *leeway, const struct spacing *spacing, uint64_t peak)
{
    size_t bans = spacing->ban_count, limits = 2 * spacing->item_count;
    *leeway = (struct leeway){
        .spacing = spacing,
        .states = mp_new_array(2 * bans, sizeof *leeway->states),
        .taken = mp_new_array(bans, sizeof *leeway->taken),
        .grounds = mp_new_array(bans, sizeof *leeway->grounds),
        .pushes = mp_new_array(2 * bans, sizeof *leeway->pushes),
        .limits = mp_new_array(limits, sizeof *leeway->limits),
        .latest = mp_new_array(limits, sizeof *leeway->latest),
    };
    if (!leeway->states || !leeway->taken || !leeway->grounds || !leeway->pushes ||
        !leeway->limits || !leeway->latest ||
        !MP_GROW(leeway->rises, leeway->rise_capacity, limits))
        return false;
    for (size_t b = 0; b < bans; b++) {
        const struct spacing_ban *ban = &spacing->bans[b];
        leeway->pushes[2 * b] =
            new_push(spacing, ban->first, ban->second, ban->high, (int64_t)peak);
        leeway->pushes[2 * b + 1] =
            new_push(spacing, ban->second, ban->first, -ban->low, (int64_t)peak);
    }
    leeway->unit = find_unit(leeway);
    return list_arcs(leeway);
}

void leeway_clear(struct leeway *leeway)
{
    free(leeway->states);
    free(leeway->taken);
    free(leeway->grounds);
    free(leeway->pushes);
    free(leeway->limits);
    free(leeway->latest);
    free(leeway->rises);
    mp_lists_clear(&leeway->arcs);
    mp_lists_clear(&leeway->blamed);
}

void leeway_take(struct leeway *leeway, uint32_t side)
{
    leeway->states[side] = SIDE_TAKEN;
    leeway->states[side ^ 1] = SIDE_REJECTED;
    leeway->taken[leeway->taken_count++] = side;
}

/* The limit to which a side passes on the rises of `source`. */
static uint32_t target_of(const struct push *push, uint32_t source)
{
    return source % 2 ? 2 * push->from + 1 : 2 * push->to;
}

static void reject_if_impossible(struct leeway *leeway, uint32_t side, uint32_t source)
{
    const struct push *push = &leeway->pushes[side];
    uint32_t opposite = target_of(push, source) ^ 1;
    if (leeway->limits[source] + push->distance + leeway->limits[opposite] <= 0)
        return;
    leeway->grounds[side / 2] = (struct grounds){leeway->latest[source], leeway->latest[opposite]};
    leeway_take(leeway, side ^ 1);
}

static void begin_limit(struct leeway *leeway, uint32_t limit, int64_t value)
{
    leeway->limits[limit] = value;
    leeway->latest[limit] = limit;
    leeway->rises[limit] = (struct rise){value, limit, limit, NO_SIDE, limit};
}

bool leeway_reset(struct leeway *leeway, uint64_t target)
{
    const struct spacing *spacing = leeway->spacing;
    memset(leeway->states, SIDE_OPEN, 2 * spacing->ban_count);
    leeway->taken_count = leeway->applied_count = 0;
    leeway->rise_count = 2 * spacing->item_count;
    leeway->work += 2 * (spacing->ban_count + spacing->item_count);
    leeway->overflowed = false;
    for (uint32_t i = 0; i < spacing->item_count; i++) {
        const struct spacing_item *item = &spacing->items[i];
        bool pinned = item->pin != MP_NONE;
        uint64_t least = pinned ? item->pin : 0;
        if (item->size > 0 && least + item->size > target)
            return false;
        uint64_t greatest = pinned ? least : target - item->size;
        begin_limit(leeway, 2 * i, (int64_t)least);
        begin_limit(leeway, 2 * i + 1, round_up(-(int64_t)greatest, item->alignment));
    }
    for (uint32_t side = 0; side < 2 * spacing->ban_count; side++)
        if (leeway->states[side] == SIDE_OPEN)
            reject_if_impossible(leeway, side, 2 * leeway->pushes[side].from);
    return true;
}

/* Blames what first took a limit to `needed`, which makes for more general lessons. */
static void blame(struct leeway *leeway, uint32_t index, int64_t needed)
{
    for (const struct rise *rise = &leeway->rises[index]; rise->side != NO_SIDE; leeway->work++) {
        if (leeway->rises[rise->previous].value >= needed) {
            rise = &leeway->rises[rise->previous];
            continue;
        }
        mp_lists_add(&leeway->blamed, rise->side);
        uint64_t alignment = alignment_at(leeway, rise->limit);
        needed = round_up(needed, alignment) - (int64_t)alignment + 1 -
                 leeway->pushes[rise->side].distance;
        rise = &leeway->rises[rise->cause];
    }
}

/* Blames two rises that leave less than `distance` between them. */
static void blame_both(struct leeway *leeway, struct grounds grounds, int64_t distance)
{
    leeway->blamed.item_count = 0;
    int64_t near = leeway->rises[grounds.near].value;
    uint32_t far = grounds.far;
    while (leeway->rises[far].side != NO_SIDE &&
           near + distance + leeway->rises[leeway->rises[far].previous].value > 0)
        far = leeway->rises[far].previous;
    blame(leeway, far, 1 - near - distance);
    blame(leeway, grounds.near, 1 - leeway->rises[far].value - distance);
}

void leeway_explain(struct leeway *leeway, uint32_t side)
{
    blame_both(leeway, leeway->grounds[side / 2], leeway->pushes[side ^ 1].distance);
}

/* Whether the last rise, which came round to the start of the side, would do so for ever. */
static bool blame_circle(struct leeway *leeway, uint32_t side)
{
    int64_t length = 0;
    leeway->blamed.item_count = 0;
    for (const struct rise *rise = &leeway->rises[leeway->rise_count - 1];;
         rise = &leeway->rises[rise->cause], leeway->work++) {
        mp_lists_add(&leeway->blamed, rise->side);
        length += leeway->pushes[rise->side].distance;
        if (rise->side == side)
            return length > 0;
    }
}

static bool pass_on(struct leeway *leeway, uint32_t side, uint32_t source)
{
    const struct push *push = &leeway->pushes[side];
    uint32_t limit = target_of(push, source);
    int64_t value = leeway->limits[source] + push->distance;
    if (value <= leeway->limits[limit])
        return true;
    if (leeway->rise_count >= MOST_RISES ||
        !MP_GROW(leeway->rises, leeway->rise_capacity, leeway->rise_count + 1)) {
        leeway->overflowed = true;
        return false;
    }
    value = leeway->limits[limit] = round_up(value, alignment_at(leeway, limit));
    leeway->rises[leeway->rise_count] =
        (struct rise){value, limit, leeway->latest[limit], side, leeway->latest[source]};
    leeway->latest[limit] = (uint32_t)leeway->rise_count++;
    leeway->work += 4;
    if (value + leeway->limits[limit ^ 1] <= 0)
        return true;
    blame_both(leeway, (struct grounds){leeway->latest[limit], leeway->latest[limit ^ 1]}, 0);
    return false;
}

static bool spread(struct leeway *leeway, uint32_t applied, uint32_t origin)
{
    size_t next = leeway->rise_count;
    if (!pass_on(leeway, applied, origin))
        return false;
    for (; next < leeway->rise_count; next++) {
        uint32_t source = leeway->rises[next].limit;
        if (leeway->latest[source] != next)
            continue;
        struct mp_list sides = mp_list_at(&leeway->arcs, source);
        leeway->work += sides.count;
        for (size_t k = 0; k < sides.count; k++) {
            uint32_t side = sides.items[k], before = leeway->latest[origin];
            if (leeway->states[side] == SIDE_OPEN)
                reject_if_impossible(leeway, side, source);
            else if (leeway->states[side] == SIDE_APPLIED &&
                     (!pass_on(leeway, side, source) ||
                      (leeway->latest[origin] != before && blame_circle(leeway, applied))))
                return false;
        }
    }
    return true;
}

bool leeway_apply(struct leeway *leeway)
{
    uint32_t side = leeway->taken[leeway->applied_count++];
    const struct push *push = &leeway->pushes[side];
    leeway->states[side] = SIDE_APPLIED;
    leeway->work += 4;
    return spread(leeway, side, 2 * push->from) && spread(leeway, side, 2 * push->to + 1);
}

void leeway_undo(struct leeway *leeway, size_t taken_count, size_t rise_count)
{
    while (leeway->taken_count > taken_count) {
        uint32_t side = leeway->taken[--leeway->taken_count];
        leeway->states[side] = leeway->states[side ^ 1] = SIDE_OPEN;
    }
    leeway->applied_count = taken_count;
    while (leeway->rise_count > rise_count) {
        const struct rise *rise = &leeway->rises[--leeway->rise_count];
        leeway->latest[rise->limit] = rise->previous;
        leeway->limits[rise->limit] = leeway->rises[rise->previous].value;
    }
}
