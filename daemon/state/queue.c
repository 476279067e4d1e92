#include "daemon/state/queue.h"

#include "daemon/state/grant.h"
#include "daemon/state/shortage.h"

#include <utlist.h>

static void leave(struct claim *claim)
{
    DL_DELETE(claim->client->account->state->queue,
              claim); // NOLINT(clang-analyzer-core.NullDereference)
}

static void explain_timeout(const struct claim *claim, struct mp_error *error)
{
    shortage_explain(claim->hold, claim->obstacle, MP_TIMEOUT, error);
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
    if (group && group->tally.placed_count + (may_pass ? 0 : group->promised) >= group->slots)
        return OBSTACLE_SLOTS;
    if (region->size > shortage_free_bytes(region->account))
        return OBSTACLE_BUDGET;
    return region->account->is_blocked && !may_pass && region->size > 0 ? OBSTACLE_QUEUE
                                                                        : OBSTACLE_NONE;
}

static void try_admitting(struct claim *claim)
{
    struct region *region = claim->hold->region;
    struct arena *arena = region->catalog->arena;
    struct extent *extent = NULL;
    struct range warm = {0, 0};
    claim->obstacle = find_obstacle(claim->hold);
    if (claim->obstacle == OBSTACLE_NONE && region->size > 0) {
        extent = space_take(&arena->space, region->size, region->plan->encoded.alignment, &warm);
        claim->obstacle = extent ? OBSTACLE_NONE : OBSTACLE_ADDRESSES;
    }
    if (claim->obstacle == OBSTACLE_NONE) {
        grant_start(claim, extent, warm);
        return;
    }
    /* Addresses that are on their way back are not worth a refusal. */
    bool brief = claim->obstacle == OBSTACLE_ADDRESSES && arena->memory->returning > 0;
    bool hopeless =
        claim->has_waited ? shortage_is_kept_out(region) : shortage_is_hopeless(claim->hold);
    if (!brief && (claim->terms.wait_ms == 0 || hopeless)) {
        struct mp_error error;
        shortage_explain(claim->hold, claim->obstacle, MP_NO_MEMORY, &error);
        claim_fail(claim, &error);
        return;
    }
    claim->has_waited = true;
    claim_start_clock(claim);
    if (claim->obstacle != OBSTACLE_SLOTS) {
        region->account->is_blocked = true;
        if (region->group)
            region->group->promised++;
    }
}

void queue_advance(struct state *state)
{
    struct claim *claim, *following;
    DL_FOREACH (state->queue, claim) {
        claim->hold->region->account->is_blocked = false;
        if (claim->hold->region->group)
            claim->hold->region->group->promised = 0;
    }
    DL_FOREACH_SAFE (state->queue, claim, following)
        try_admitting(claim);
}

void queue_enter(struct claim *claim)
{
    static const struct stage queued = {leave, explain_timeout};
    struct client *client = claim->client;
    struct mp_error error;
    struct region *region = region_new(client->catalog, claim->plan, &claim->terms, &error);
    claim->hold = region ? hold_take(client, region, &error) : NULL;
    if (!claim->hold) {
        if (region)
            region_end_if_unwanted(region);
        claim_fail(claim, &error);
        return;
    }
    claim_enter(claim, &queued);
    DL_APPEND(client->account->state->queue, claim);
    queue_advance(client->account->state);
}
