#include "daemon/state/queue.h"

#include "daemon/state/grant.h"
#include "daemon/state/shortage.h"

#include <utlist.h>

static struct state *state_of(const struct claim *claim)
{
    return claim->client->account->state;
}

/* Looks for its place from `from` on, which is in the line and not behind it, or NULL for the end.
 */
static void join_line(struct claim *claim, struct claim *from)
{
    if (claim->is_in_line)
        return;
    while (from && from->arrival < claim->arrival)
        from = from->next;
    DL_PREPEND_ELEM(state_of(claim)->line, from, claim);
    claim->is_in_line = true;
}

static void set_promise(struct claim *claim, bool has_promise)
{
    struct group *group = claim->hold->region->group;
    if (group)
        group->promised += (uint64_t)has_promise - claim->has_promise;
    claim->has_promise = has_promise;
}

static void stand_aside(struct claim *claim)
{
    if (claim->is_in_line)
        DL_DELETE(state_of(claim)->line, claim); // NOLINT(clang-analyzer-core.NullDereference)
    claim->is_in_line = false;
}

static void leave(struct claim *claim)
{
    struct group *group = claim->hold->region->group;
    state_of(claim)->line_changed |= claim->has_promise;
    set_promise(claim, false);
    stand_aside(claim);
    if (group)
        DL_DELETE2(group->claims, claim, ahead,
                   behind); // NOLINT(clang-analyzer-core.NullDereference)
}

static void explain(const struct claim *claim, enum mp_code code, struct mp_error *error)
{
    /* Bytes come and go without a look at those that they cannot help. */
    const struct region *region = claim->hold->region;
    enum obstacle obstacle = claim->obstacle;
    if (obstacle == OBSTACLE_BUDGET || obstacle == OBSTACLE_QUEUE)
        obstacle =
            region->size > shortage_free_bytes(region->account) ? OBSTACLE_BUDGET : OBSTACLE_QUEUE;
    shortage_explain(claim->hold, obstacle, code, error);
}

static void explain_timeout(const struct claim *claim, struct mp_error *error)
{
    explain(claim, MP_TIMEOUT, error);
}

static void refuse(struct claim *claim)
{
    struct mp_error error;
    explain(claim, MP_NO_MEMORY, &error);
    claim_fail(claim, &error);
}

/*
 * A client that holds regions may be what the blocked ones are waiting for, and may release nothing
 * until it gets more. So it passes them.
 */
static bool may_pass(const struct hold *hold)
{
    return hold->client->held_count > 0 || hold->region->is_awaited;
}

static enum obstacle find_obstacle(const struct hold *hold)
{
    const struct region *region = hold->region;
    const struct group *group = region->group;
    if (group && group->tally.placed_count + (may_pass(hold) ? 0 : group->promised) >= group->slots)
        return OBSTACLE_SLOTS;
    if (region->size > shortage_free_bytes(region->account))
        return OBSTACLE_BUDGET;
    return region->account->is_blocked && !may_pass(hold) && region->size > 0 ? OBSTACLE_QUEUE
                                                                              : OBSTACLE_NONE;
}

/* Addresses that are on their way back are not worth a refusal, nor is a wait behind them. */
static bool is_brief(const struct claim *claim)
{
    return state_of(claim)->memory->returning > 0 &&
           (claim->obstacle == OBSTACLE_ADDRESSES ||
            (claim->obstacle == OBSTACLE_QUEUE &&
             claim->hold->region->account->is_blocked_briefly));
}

static void go_on_waiting(struct claim *claim)
{
    const struct region *region = claim->hold->region;
    struct account *account = region->account;
    claim->has_waited = true;
    claim_start_clock(claim);
    if (claim->obstacle == OBSTACLE_SLOTS) {
        if (group_is_full(region->group))
            stand_aside(claim);
        return;
    }
    /* A lack of addresses can end with any change. */
    uint64_t wanted = claim->obstacle == OBSTACLE_ADDRESSES ? 0 : region->size;
    if (!account->is_blocked || (may_pass(claim->hold) && wanted < account->least_wanted))
        account->least_wanted = wanted;
    account->is_blocked_briefly =
        is_brief(claim) && (!account->is_blocked || account->is_blocked_briefly);
    account->is_blocked = true;
    set_promise(claim, true);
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
        claim_enter(claim, NULL);
        grant_start(claim, extent, warm);
        return;
    }
    bool hopeless = claim->has_waited ? shortage_is_kept_out(region)
                                      : shortage_is_hopeless(claim->hold, claim->terms.patient);
    if (!is_brief(claim) && (claim->terms.wait_ms == 0 || hopeless))
        refuse(claim);
    else
        go_on_waiting(claim);
}

static void go_through_line(struct state *state)
{
    for (struct account *account = state->accounts; account; account = account->hh.next)
        account->is_blocked = false;
    struct claim *claim, *following;
    DL_FOREACH (state->line, claim)
        set_promise(claim, false);
    for (claim = state->line; claim; claim = following) {
        /* While a group has a slot free, each of its claims brings in the next. */
        const struct group *group = claim->hold->region->group;
        if (group && claim->behind && !group_is_full(group))
            join_line(claim->behind, claim);
        following = claim->next;
        try_admitting(claim);
    }
}

static void refuse_those_shut_out(struct state *state)
{
    struct claim *claim, *following;
    for (const struct client *client = state->clients; client; client = client->hh.next)
        DL_FOREACH_SAFE2 (client->claims, claim, following, later)
            if (claim->stage && claim->stage->leave == leave && !claim->is_in_line &&
                shortage_is_kept_out(claim->hold->region))
                refuse(claim);
}

static bool has_room_for_a_waiter(const struct state *state)
{
    for (const struct account *account = state->accounts; account; account = account->hh.next)
        if (account->is_blocked && account->least_wanted <= shortage_free_bytes(account))
            return true;
    return false;
}

bool queue_has_changed(const struct state *state)
{
    return state->stirred_groups || state->room_changed || state->line_changed ||
           state->limits_changed;
}

void queue_advance(struct state *state)
{
    while (queue_has_changed(state)) {
        if (state->limits_changed)
            refuse_those_shut_out(state);
        bool may_move = state->line_changed || state->limits_changed ||
                        (state->room_changed && state->line && has_room_for_a_waiter(state));
        state->room_changed = state->line_changed = state->limits_changed = false;
        while (state->stirred_groups) {
            struct group *group = state->stirred_groups;
            group_calm(group);
            bool has_slot_to_give = group->claims && !group_is_full(group);
            if (has_slot_to_give)
                join_line(group->claims, state->line);
            may_move |= has_slot_to_give || group->promised > 0;
        }
        if (may_move)
            go_through_line(state);
    }
}

void queue_enter(struct claim *claim)
{
    static const struct stage queued = {leave, explain_timeout};
    struct client *client = claim->client;
    struct mp_error error;
    struct region *region = region_new(client->catalog, claim->plan, &claim->terms, &error);
    claim->hold = region ? hold_take(client, region, &error) : NULL;
    if (!region || !claim->hold) {
        if (region)
            region_end_if_unwanted(region);
        claim_fail(claim, &error);
        return;
    }
    claim_enter(claim, NULL);
    /* Those who came earlier go first. */
    queue_advance(state_of(claim));
    claim_enter(claim, &queued);
    claim->arrival = ++state_of(claim)->last_arrival;
    join_line(claim, NULL);
    if (region->group)
        DL_APPEND2(region->group->claims, claim, ahead, behind);
    try_admitting(claim);
}
