/* The items that compete for one pool's bytes. Offsets play no part yet. */
#pragma once

#include "daemon/planner/pools/room.h"

struct entrant {
    uint32_t item;
    struct piece span; /* from its first section to its last */
    float log_worth, log_bytes, log_length;
    bool is_kept;
};

struct contest {
    const struct choosing *choosing;
    struct room *room; /* what the kept entrants leave */
    struct entrant *entrants;
    size_t count;
};

static inline void contest_set(struct contest *contest, struct entrant *entrant, bool is_kept)
{
    entrant->is_kept = is_kept;
    (is_kept ? room_take : room_give_back)(contest->room, contest->choosing, entrant->item);
}
