#include "daemon/state/audit.h"

#include "daemon/base/audit.h"
#include "daemon/state/shortage.h"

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
        uint64_t promised = 0;
        for (const struct claim *claim = group->claims; claim; claim = claim->behind)
            promised += claim->has_promise;
        if (!audit_tally(&group->tally, &sums.tally, error) || !AGREES(group->promised, promised) ||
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

static bool is_queued(const struct claim *claim)
{
    return claim->hold && claim->hold->region->state == REGION_WAITING;
}

/* Looks at every waiter, as the queue does not: none may be left that could go on. */
static bool audit_waiter(const struct claim *claim, struct mp_error *error)
{
    if (claim->awaited) {
        const struct region *named = region_find(claim->client->catalog, claim->terms.name);
        return AGREES(named ? region_is_visible(named) : claim->plan != NULL, false);
    }
    const struct region *region = claim->hold->region;
    const struct group *group = region->group;
    bool passes = claim->client->held_count > 0 || region->is_awaited, is_held_up = false;
    uint64_t promised = 0;
    for (const struct claim *other = region->catalog->state->line;
         other && other->arrival < claim->arrival; other = other->next) {
        promised += other->has_promise && other->hold->region->group == group;
        is_held_up |= other->has_promise && other->client->account == region->account;
    }
    bool has_slot = !group || group->tally.placed_count + (passes ? 0 : promised) < group->slots;
    bool could_go = has_slot && region->size <= shortage_free_bytes(region->account) &&
                    (passes || !is_held_up || region->size == 0);
    return AGREES(could_go && claim->obstacle != OBSTACLE_ADDRESSES, false) &&
           AGREES(has_slot && !claim->has_promise, false);
}

static bool audit_client(const struct client *client, struct mp_error *error)
{
    uint64_t count = 0, bytes = 0;
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        count += hold->confirmed;
        bytes += hold->confirmed ? hold->region->size : 0;
    }
    size_t waiting = 0;
    for (const struct claim *claim = client->claims; claim; claim = claim->later) {
        bool waits = claim->awaited || is_queued(claim);
        if (waits && !audit_waiter(claim, error))
            return false;
        waiting += waits;
    }
    return AGREES(client->held_count, count) && AGREES(client->held_bytes, bytes) &&
           AGREES(client->waiting, waiting);
}

/* Of all uids' jobs, or of one's. */
static bool audit_load(const struct plan_gate *gate, const struct plan_load *load,
                       struct mp_error *error)
{
    struct plan_load found = {0};
    for (const struct gate_pass *pass = gate->waiting; pass; pass = pass->next)
        found.waiting += load == &gate->load || load == pass->load;
    for (const struct gate_pass *pass = gate->running; pass; pass = pass->next) {
        if (load != &gate->load && load != pass->load)
            continue;
        found.trials += !pass->is_search;
        found.searches += pass->is_search;
        found.bytes += pass->bytes;
        found.heavy_bytes += pass->is_heavy ? pass->bytes : 0;
    }
    return AGREES(load->waiting, found.waiting) && AGREES(load->trials, found.trials) &&
           AGREES(load->searches, found.searches) && AGREES(load->bytes, found.bytes) &&
           AGREES(load->heavy_bytes, found.heavy_bytes);
}

static bool audit_plans(const struct plan_store *store, struct mp_error *error)
{
    uint64_t bytes = 0, idle = 0;
    for (const struct stored_plan *plan = store->by_id; plan; plan = plan->by_id.next) {
        bytes += plan_footprint(plan);
        idle += plan->references == 0;
    }
    return AGREES(store->bytes, bytes) && AGREES(store->idle_count, idle) &&
           AGREES(store->expiry || idle == 0, true) &&
           audit_load(&store->plans->gate, &store->load, error);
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
           audit_load(&state->plans->gate, &state->plans->gate.load, error) &&
           AGREES(state->memory->used, sums.placed_bytes) &&
           AGREES(state->client_count, HASH_COUNT(state->clients));
}
