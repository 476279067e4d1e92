#include "daemon/state/shortage.h"

#include "daemon/state/tethers.h"
#include "proto/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

enum {
    NEIGHBOURS_NAMED = 3
};

uint64_t shortage_free_bytes(const struct account *account)
{
    uint64_t in_budget = surplus(account->state->settings->budget, account->state->memory->used);
    uint64_t in_quota =
        surplus(account_limit(account, RESOURCE_MEMORY), account->usage[RESOURCE_MEMORY]);
    return smaller(in_quota, in_budget);
}

/* What stays out of a waiting client's reach because it holds it itself. */
struct own_use {
    uint64_t bytes;
    uint64_t quota_bytes; /* of the regions that its uid made */
    uint64_t slots;       /* of the group that it waits for */
};

/* Counts each region once however often the client holds it, and leaves out the kept ones. */
static struct own_use own_use(const struct hold *waiting)
{
    const struct client *client = waiting->client;
    struct own_use use = {0};
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next)
        hold->region->is_counted = !hold->confirmed || region_is_kept(hold->region);
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        struct region *region = hold->region;
        if (region->is_counted)
            continue;
        region->is_counted = true;
        use.bytes += region->size;
        use.quota_bytes += region->account == client->account ? region->size : 0;
        use.slots += region->group && region->group == waiting->region->group;
    }
    return use;
}

static bool never_gets_slot(const struct hold *hold)
{
    const struct group *group = hold->region->group;
    return group && group->tally.placed_count >= group->slots &&
           group->tally.kept_count + own_use(hold).slots >= group->slots;
}

bool shortage_is_kept_out(const struct region *region)
{
    const struct state *state = region->catalog->state;
    return region->size > surplus(state->settings->budget, state->tally.kept) ||
           region->size > surplus(account_limit(region->account, RESOURCE_MEMORY),
                                  region->account->tally.kept) ||
           (region->group && region->group->tally.kept_count >= region->group->slots);
}

static bool never_fits(const struct hold *hold)
{
    const struct account *account = hold->client->account;
    uint64_t size = hold->region->size;
    uint64_t budget = surplus(account->state->settings->budget, account->state->tally.kept);
    uint64_t quota = surplus(account_limit(account, RESOURCE_MEMORY), account->tally.kept);
    /* `held_bytes` counts some regions twice, but settles most cases without a walk. */
    if (size <= surplus(smaller(budget, quota), hold->client->held_bytes))
        return false;
    struct own_use own = own_use(hold);
    return size > surplus(budget, own.bytes) || size > surplus(quota, own.quota_bytes);
}

static bool exceeds_arena(const struct region *region)
{
    return region->size > region->catalog->arena->size;
}

bool shortage_is_hopeless(const struct hold *hold, bool is_patient)
{
    return exceeds_arena(hold->region) || (is_patient ? shortage_is_kept_out(hold->region)
                                                      : never_fits(hold) || never_gets_slot(hold));
}

static size_t find_largest(const struct client *asker,
                           const struct client *largest[NEIGHBOURS_NAMED + 1])
{
    size_t count = 0;
    for (const struct client *client = asker->catalog->state->clients; client;
         client = client->hh.next) {
        if (client == asker || client->catalog != asker->catalog ||
            client_shown_bytes(client) == 0 || client_is_shadow(client))
            continue;
        size_t at = count;
        for (; at > 0 && client_shown_bytes(largest[at - 1]) < client_shown_bytes(client); at--)
            largest[at] = largest[at - 1];
        largest[at] = client;
        count += count < NEIGHBOURS_NAMED;
    }
    return count;
}

static void add_neighbours(const struct client *asker, struct mp_error *error)
{
    const struct client *largest[NEIGHBOURS_NAMED + 1];
    tethers_survey(asker->catalog->state);
    size_t count = find_largest(asker, largest);
    for (size_t k = 0; k < count; k++)
        mp_error_set(error, error->code, MP_NO_INDEX, "%s%s pid %d %s (%" PRIu64 " bytes)",
                     error->message, k ? "," : "; the most is held by", largest[k]->pid,
                     mp_quote(largest[k]->command).text, client_shown_bytes(largest[k]));
}

static void add_cause(const struct hold *hold, enum obstacle obstacle, struct mp_error *error)
{
    const struct group *group = hold->region->group;
    const struct state *state = hold->region->catalog->state;
    if (never_fits(hold))
        mp_error_set(error, error->code, MP_NO_INDEX,
                     "%s; it %s fit beside the caller's own %" PRIu64 " bytes and the %" PRIu64
                     " that are kept",
                     error->message, error->code == MP_TIMEOUT ? "does not" : "can never",
                     own_use(hold).bytes, state->tally.kept);
    else if (exceeds_arena(hold->region))
        mp_error_set(error, error->code, MP_NO_INDEX,
                     "%s, but the arena was made under a smaller budget, and keeps its %" PRIu64
                     " bytes while it is in use",
                     error->message, hold->region->catalog->arena->size);
    else if (obstacle == OBSTACLE_SLOTS)
        mp_error_set(error, error->code, MP_NO_INDEX,
                     "%s, but group %s has none of its %" PRIu64 " slots free%s", error->message,
                     mp_quote(group->name).text, group->slots,
                     never_gets_slot(hold) ? ": the caller's own and kept regions fill them" : "");
    else if (obstacle != OBSTACLE_BUDGET)
        mp_error_set(error, error->code, MP_NO_INDEX, "%s, but %s", error->message,
                     obstacle == OBSTACLE_QUEUE ? "earlier requests are waiting"
                                                : "not in one piece");
}

void shortage_explain(const struct hold *hold, enum obstacle obstacle, enum mp_code code,
                      struct mp_error *error)
{
    const struct region *region = hold->region;
    const struct state *state = region->catalog->state;
    uint64_t free_bytes = shortage_free_bytes(region->account);
    bool by_quota = free_bytes < surplus(state->settings->budget, state->memory->used);
    mp_error_set(
        error, code, MP_NO_INDEX,
        "%s%" PRIu64 " bytes were asked for, and %" PRIu64 " of %s of %" PRIu64 " are free",
        code == MP_TIMEOUT ? "the wait has ended: " : "", region->size, free_bytes,
        by_quota ? "this user's quota" : "the budget",
        by_quota ? account_limit(region->account, RESOURCE_MEMORY) : state->settings->budget);
    add_cause(hold, obstacle, error);
    add_neighbours(hold->client, error);
}
