#include "daemon/state/audit.h"

#include "daemon/base/audit.h"
#include "daemon/state/claim.h"

/* The regions of one catalog, account or group; NULL stands for any. */
struct selection {
    const struct catalog *catalog;
    const struct account *account;
    const struct group *group;
};

struct sums {
    struct tally tally;
    uint64_t regions, names, placed_bytes;
};

static void add_region(struct sums *sums, const struct region *region)
{
    bool is_placed = region->state != REGION_WAITING && region->state != REGION_EVICTED;
    bool is_granted = is_placed && region->state != REGION_COMMITTING;
    bool is_kept = is_granted && region->state != REGION_DRAFT && region->to_keep;
    sums->regions++;
    sums->names += region->name != NULL;
    sums->placed_bytes += is_placed ? region->size : 0;
    sums->tally.placed_count += is_placed;
    sums->tally.granted_count += is_granted;
    sums->tally.granted += is_granted ? region->size : 0;
    sums->tally.kept_count += is_kept;
    sums->tally.kept += is_kept ? region->size : 0;
}

static struct sums sum_regions(const struct state *state, struct selection only)
{
    struct sums sums = {0};
    for (const struct catalog *catalog = state->catalogs; catalog; catalog = catalog->next)
        for (const struct region *region = catalog->regions; region; region = region->next)
            if ((!only.catalog || catalog == only.catalog) &&
                (!only.account || region->account == only.account) &&
                (!only.group || region->group == only.group))
                add_region(&sums, region);
    return sums;
}

static bool audit_tally(const struct tally *tally, const struct tally *found,
                        struct mp_error *error)
{
    return AGREES(tally->placed_count, found->placed_count) &&
           AGREES(tally->granted_count, found->granted_count) &&
           AGREES(tally->kept_count, found->kept_count) && AGREES(tally->granted, found->granted) &&
           AGREES(tally->kept, found->kept);
}

static bool audit_region(const struct region *region, struct mp_error *error)
{
    size_t live = 0;
    for (const struct hold *hold = region->holds; hold; hold = hold->next)
        live += !hold->client->evicted;
    bool is_wanted = live > 0 || region_is_kept(region);
    return AGREES(region->live_holds, live) && AGREES(region->state != REGION_EVICTED, is_wanted) &&
           AGREES(is_wanted || region->holds, true) &&
           (!region->extent || (AGREES(region->base, region->extent->base) &&
                                AGREES(region->size, region->extent->size) &&
                                AGREES(region->extent->state, EXTENT_TAKEN)));
}

static bool audit_catalog(const struct catalog *catalog, struct mp_error *error)
{
    const struct state *state = catalog->state;
    for (const struct region *region = catalog->regions; region; region = region->next)
        if (!audit_region(region, error))
            return false;
    for (const struct group *group = catalog->groups; group; group = group->hh.next) {
        struct sums sums = sum_regions(state, (struct selection){.group = group});
        if (!audit_tally(&group->tally, &sums.tally, error) ||
            !AGREES(group->references, sums.regions))
            return false;
    }
    size_t clients = 0;
    for (const struct client *client = state->clients; client; client = client->hh.next)
        clients += client->catalog == catalog;
    struct sums sums = sum_regions(state, (struct selection){catalog});
    return audit_tally(&catalog->tally, &sums.tally, error) &&
           AGREES(HASH_COUNT(catalog->names), sums.names) &&
           AGREES(catalog->references, sums.regions + clients);
}

static size_t count_claims(const struct claim *claim, const struct client *client)
{
    size_t count = 0;
    for (; claim; claim = claim->next)
        count += claim->client == client;
    return count;
}

static bool audit_client(const struct client *client, struct mp_error *error)
{
    const struct state *state = client->account->state;
    uint64_t count = 0, bytes = 0;
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        count += hold->confirmed;
        bytes += hold->confirmed ? hold->region->size : 0;
    }
    return AGREES(client->held_count, count) && AGREES(client->held_bytes, bytes) &&
           AGREES(client->waiting,
                  count_claims(state->queue, client) + count_claims(state->name_waits, client));
}

static bool audit_plans(const struct plan_store *store, struct mp_error *error)
{
    uint64_t bytes = 0, idle = 0;
    for (const struct stored_plan *plan = store->by_id; plan; plan = plan->by_id.next) {
        bytes += plan_footprint(plan);
        idle += plan->references == 0;
    }
    return AGREES(store->bytes, bytes) && AGREES(store->idle_count, idle);
}

static bool audit_account(const struct account *account, struct mp_error *error)
{
    const struct state *state = account->state;
    uint64_t clients = 0, holds = 0;
    for (const struct client *client = state->clients; client; client = client->hh.next) {
        clients += client->account == account;
        holds += client->account == account ? HASH_COUNT(client->holds) : 0;
    }
    struct sums sums = sum_regions(state, (struct selection){.account = account});
    return audit_tally(&account->tally, &sums.tally, error) &&
           AGREES(account->usage[RESOURCE_MEMORY], sums.placed_bytes) &&
           AGREES(account->usage[RESOURCE_NAMES], sums.names) &&
           AGREES(account->usage[RESOURCE_CLIENTS], clients) &&
           AGREES(account->usage[RESOURCE_HOLDS], holds) && audit_plans(&account->plans, error);
}

static bool audit_memory(const struct memory *memory, struct mp_error *error)
{
    uint64_t all_warm = 0;
    for (const struct arena *arena = memory->arenas; arena; arena = arena->next) {
        uint64_t end = 0, warm = 0;
        for (const struct extent *extent = arena->space.lowest; extent; extent = extent->above) {
            if (!AGREES(extent->base, end))
                return false;
            end += extent->size;
            warm += extent->state == EXTENT_WARM ? extent->size : 0;
        }
        if (!AGREES(arena->size, end) || !AGREES(arena->space.warm_bytes, warm))
            return false;
        all_warm += warm;
    }
    return AGREES(memory->warmth.bytes, all_warm) &&
           AGREES(memory->returning > 0, memory->returns != NULL);
}

bool state_audit(const struct state *state, struct mp_error *error)
{
    bool sound = audit_memory(state->memory, error);
    for (const struct catalog *catalog = state->catalogs; catalog; catalog = catalog->next)
        sound = sound && audit_catalog(catalog, error);
    for (const struct client *client = state->clients; client; client = client->hh.next)
        sound = sound && audit_client(client, error);
    for (const struct account *account = state->accounts; account; account = account->hh.next)
        sound = sound && audit_account(account, error);
    struct sums sums = sum_regions(state, (struct selection){0});
    return sound && audit_tally(&state->tally, &sums.tally, error) &&
           AGREES(state->memory->used, sums.placed_bytes) &&
           AGREES(state->client_count, HASH_COUNT(state->clients));
}
