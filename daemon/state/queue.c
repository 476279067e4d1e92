#include "daemon/state/queue.h"

#include "daemon/state/client.h"
#include "daemon/state/shortage.h"

#include <utlist.h>

void queue_leave(struct reservation *reservation)
{
    DL_DELETE(reservation->daemon->queue,
              reservation); // NOLINT(clang-analyzer-core.NullDereference)
    reservation->queued = false;
    reservation->hold->client->waiting--;
}

void queue_give_up(struct reservation *reservation, enum mp_code code)
{
    struct mp_error error;
    shortage_explain(reservation->hold, reservation->obstacle, code, &error);
    queue_leave(reservation);
    reservation_refuse(reservation, &error);
}

/*
 * A client that holds regions may be what the blocked ones are waiting for, and may release nothing
 * until it gets more. So it passes them.
 */
static enum obstacle find_obstacle(const struct hold *hold)
{
    const struct region *region = hold->region;
    const struct group *group = region->group;
    bool may_pass = hold->client->held_count > 0 || region->is_awaited;
    if (group && group->out + (may_pass ? 0 : group->promised) >= group->slots)
        return OBSTACLE_SLOTS;
    if (region->size > shortage_free_bytes(region->account))
        return OBSTACLE_BUDGET;
    return region->account->is_blocked && !may_pass && region->size > 0 ? OBSTACLE_QUEUE
                                                                        : OBSTACLE_NONE;
}

/* Returns false if it has left the queue, and may be gone. */
static bool try_admitting(struct reservation *self)
{
    struct region *region = self->hold->region;
    struct extent *extent = NULL;
    struct range warm = {0, 0};
    self->obstacle = find_obstacle(self->hold);
    if (self->obstacle == OBSTACLE_NONE && region->size > 0) {
        extent = space_take(&region->arena->space, region->size, region->plan->alignment, &warm);
        self->obstacle = extent ? OBSTACLE_NONE : OBSTACLE_ADDRESSES;
    }
    if (self->obstacle == OBSTACLE_NONE) {
        queue_leave(self);
        reservation_admit(self, extent, warm);
        return false;
    }
    /* Addresses that are on their way back are not worth a refusal. */
    bool brief = self->obstacle == OBSTACLE_ADDRESSES && self->daemon->garbage.returning > 0;
    bool hopeless = self->is_new ? shortage_is_hopeless(self->hold) : shortage_is_kept_out(region);
    if (!brief && (!self->may_wait || hopeless)) {
        queue_give_up(self, MP_NO_MEMORY);
        return false;
    }
    self->is_new = false;
    if (self->obstacle != OBSTACLE_SLOTS) {
        region->account->is_blocked = true;
        if (region->group)
            region->group->promised++;
    }
    return true;
}

bool queue_advance(struct daemon *daemon)
{
    struct reservation *self, *following;
    DL_FOREACH (daemon->queue, self) {
        self->hold->region->account->is_blocked = false;
        if (self->hold->region->group)
            self->hold->region->group->promised = 0;
    }
    bool stays = false;
    DL_FOREACH_SAFE (daemon->queue, self, following)
        stays = try_admitting(self);
    return stays;
}

bool queue_enter(struct reservation *reservation)
{
    DL_APPEND(reservation->daemon->queue, reservation);
    reservation->queued = reservation->is_new = true;
    reservation->hold->client->waiting++;
    return queue_advance(reservation->daemon);
}
