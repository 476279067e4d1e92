#include "daemon/planner/pools/holes.h"

#include "daemon/planner/placers/occupancy.h"
#include "daemon/planner/pools/room.h"
#include "daemon/planner/shared/sort.h"
#include "proto/array.h"
#include "proto/numbers.h"

#include <string.h>

enum {
    BUDGET = 100000000, /* in ranges looked at */
    MOST_ADDED_FINELY = 1 << 17,
};

struct filling {
    const struct choosing *choosing;
    uint8_t pool;
    struct placement *placement;
    struct occupancy *occupancy;
    struct room room;
    size_t added;
    uint64_t work;
};

bool holes_can_be_filled(const struct choosing *choosing)
{
    const char *strategy = choosing->options->strategy;
    return !choosing->choice->item_of && (!strategy || strcmp(strategy, "auto") == 0);
}

static bool add(struct filling *filling, size_t buffer, struct mp_error *error)
{
    if (filling->added++ == MOST_ADDED_FINELY)
        occupancy_coarsen(filling->occupancy);
    room_take(&filling->room, filling->choosing, buffer);
    return !has_pieces(&filling->choosing->whole.sections, buffer) ||
           occupancy_add(filling->occupancy, buffer, filling->placement->offsets[buffer], error);
}

static bool try_to_add(struct filling *filling, size_t index, struct mp_error *error)
{
    const struct choosing *choosing = filling->choosing;
    const struct mp_buffer *buffer = &choosing->choice->parts->buffers[index];
    uint64_t highest = choosing->choice->pools->items[filling->pool].capacity - buffer->size;
    uint64_t offset = 0;
    if (!room_has_space(&filling->room, choosing, index))
        return true;
    if (has_pieces(&choosing->whole.sections, index)) {
        if (!occupancy_open(filling->occupancy, index))
            return mp_fail_allocation(error);
        while (occupancy_climb(filling->occupancy, &offset, &filling->work))
            if (offset > highest)
                return true;
    }
    filling->placement->pools[index] = filling->pool;
    filling->placement->offsets[index] = offset;
    return add(filling, index, error);
}

static bool fill_in_order(struct filling *filling, const struct sort_item *order, size_t count,
                          struct mp_error *error)
{
    const struct choosing *choosing = filling->choosing;
    for (size_t i = 0; i < choosing->choice->item_count; i++) {
        if (cutoff_is_reached(choosing->cutoff))
            return true;
        if (filling->placement->pools[i] == filling->pool && !add(filling, i, error))
            return false;
    }
    for (size_t k = 0; k < count && filling->work < BUDGET && !cutoff_is_reached(choosing->cutoff);
         k++)
        if (!try_to_add(filling, order[k].index, error))
            return false;
    return true;
}

bool fill_holes(const struct choosing *choosing, uint8_t pool, const uint32_t *candidates,
                size_t count, bool by_size, struct placement *placement, struct mp_error *error)
{
    const struct pool_choice *choice = choosing->choice;
    const struct sections *sections = &choosing->whole.sections;
    MP_AUTO_FREE struct sort_item *order = mp_new_array(2 * count, sizeof *order);
    MP_AUTO_FREE uint64_t *limits = mp_new_array(sections->count, sizeof *limits);
    if (!order || !limits)
        return mp_fail_allocation(error);
    size_t waiting = 0;
    for (size_t k = 0; k < count; k++) {
        uint32_t i = candidates[k];
        uint64_t key = choice->parts->buffers[i].size;
        if (!by_size) /* the bits of doubles that are not negative rise with them */
            memcpy(&key, &choosing->worth[i], sizeof key);
        if (placement->pools[i] == MP_NO_POOL)
            order[waiting++] = (struct sort_item){~key, i};
    }
    if (waiting == 0)
        return true;
    sort_items(order, waiting);
    for (size_t s = 0; s < sections->count; s++)
        limits[s] = padded_capacity(choosing, pool);

    struct filling filling = {choosing, pool, placement, occupancy_new(&choosing->whole)};
    bool filled = (filling.occupancy && room_init(&filling.room, sections->count)) ||
                  mp_fail_allocation(error);
    if (filled) {
        room_reset(&filling.room, limits);
        filled = fill_in_order(&filling, order, waiting, error);
    }
    free(filling.room.nodes);
    occupancy_free(filling.occupancy);
    return filled;
}
