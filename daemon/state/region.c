#include "daemon/state/region.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/base/observer.h"
#include "daemon/memory/returns.h"
#include "daemon/memory/warm.h"
#include "daemon/state/awaited_name.h"
#include "proto/numbers.h"

#include <utlist.h>

struct region *region_find(const struct catalog *catalog, const char *name)
{
    struct region *region;
    HASH_FIND_STR(catalog->names, name, region);
    return region;
}

static uint64_t identity_of(const struct catalog *catalog, uint64_t region_id)
{
    /* So that it stays exact in languages whose numbers are doubles. */
    const uint64_t limit = (uint64_t)1 << 53;
    return (catalog->fingerprint + region_id) % limit;
}

uint64_t region_identity(const struct region *region)
{
    return identity_of(region->catalog, region->id);
}

uint64_t region_identity_by_first_hold(const struct catalog *catalog, uint64_t hold_id)
{
    return identity_of(catalog, hold_id - 1);
}

bool region_is_meant(const struct region *region, const struct terms *terms, struct mp_error *error)
{
    return !terms->has_identity || (region && region_identity(region) == terms->identity) ||
           mp_fail(error, MP_NOT_FOUND, "that region %s has ended or was removed%s",
                   mp_quote(terms->name).text, region ? ", and another has its name" : "");
}

uint64_t region_counts_at(const struct region *region)
{
    return machine_whole_pages(region->plan->encoded.peak);
}

static bool is_withdrawn(enum region_state state)
{
    return state == REGION_EVICTED || state == REGION_ENDED;
}

static void count_in(struct tally *tally, const struct region *region, uint64_t one)
{
    uint64_t granted = region_is_granted(region) * one, kept = region_is_kept(region) * one;
    tally->placed_count += one;
    tally->granted_count += granted;
    tally->kept_count += kept;
    tally->granted += granted * region->size;
    tally->kept += kept * region->size;
}

/* Adds the region to every sum that it is part of, or with -1 takes it out. */
static void count(const struct region *region, int sign)
{
    if (region->state == REGION_WAITING || is_withdrawn(region->state))
        return;
    struct state *state = region->catalog->state;
    uint64_t one = (uint64_t)sign;
    count_in(&state->tally, region, one);
    count_in(&region->account->tally, region, one);
    count_in(&region->catalog->tally, region, one);
    if (region->group)
        count_in(&region->group->tally, region, one);
    state->memory->used += one * region->size;
    (sign > 0 ? account_take : account_refund)(region->account, RESOURCE_MEMORY, region->size);
    state->peak = larger(state->peak, state->tally.granted);
}

static void take_name(struct region *region, const char *name)
{
    size_t length = strlen(name);
    region->name = memcpy(must_allocate(length + 1), name, length + 1);
    HASH_ADD_KEYPTR(hh, region->catalog->names, region->name, length, region);
    account_take(region->account, RESOURCE_NAMES, 1);
    awaited_name_stir(awaited_name_find(region->catalog, name));
}

static void drop_name(struct region *region)
{
    HASH_DELETE(hh, region->catalog->names, region);
    account_refund(region->account, RESOURCE_NAMES, 1);
    free(region->name);
    region->name = NULL;
    region->to_keep = false;
}

enum naming {
    SAME_NAME,
    DROP_NAME
};

/* Once it is made, every change to a region goes through here, so that the sums and the waiters
 * follow. */
static void become(struct region *region, enum region_state next, enum naming naming)
{
    struct state *state = region->catalog->state;
    bool was_kept = region_is_kept(region);
    if (region->name)
        awaited_name_stir(awaited_name_find(region->catalog, region->name));
    if (region->group)
        group_stir(region->group);
    count(region, -1);
    region->state = next;
    if (naming == DROP_NAME && region->name)
        drop_name(region);
    if (is_withdrawn(next) && region->group) {
        group_leave(region->group);
        region->group = NULL;
    }
    count(region, 1);
    state->room_changed |= is_withdrawn(next);
    state->limits_changed |= !was_kept && region_is_kept(region);
}

static void change(struct region *region, enum region_state next, enum naming naming)
{
    become(region, next, naming);
    if (region_is_granted(region))
        NOTIFY(region->catalog->state->observer, region_changed, region);
}

static void evict(struct region *region)
{
    change(region, REGION_EVICTED, DROP_NAME);
    if (region->extent)
        return_pages(region->catalog->arena, region->extent);
}

static void end(struct region *region)
{
    struct catalog *catalog = region->catalog;
    bool was_granted = region_is_granted(region);
    bool has_all_pages = was_granted && region->state != REGION_EVICTED;
    become(region, REGION_ENDED, DROP_NAME);
    if (was_granted)
        NOTIFY(catalog->state->observer, region_ended, region);
    if (region->extent)
        (has_all_pages ? warm_add : return_extent)(catalog->arena, region->extent);
    DL_DELETE(catalog->regions, region); // NOLINT(clang-analyzer-core.NullDereference)
    plan_unref(region->plan);
    free(region);
    catalog_unref(catalog);
}

void region_end_if_unwanted(struct region *region)
{
    if (region->live_holds > 0 || region_is_kept(region))
        return;
    if (!region->holds)
        end(region);
    else if (region->state != REGION_EVICTED)
        evict(region);
}

static struct region *enlist(uint64_t id, struct catalog *catalog, struct stored_plan *plan)
{
    struct region *region = must_allocate(sizeof *region);
    region->id = id;
    region->catalog = catalog_ref(catalog);
    region->account = account_of(catalog->state, plan->store->uid);
    region->plan = plan_ref(plan);
    DL_APPEND(catalog->regions, region);
    return region;
}

static bool may_take_name(const struct region *region, const char *name, struct mp_error *error)
{
    if (region_find(region->catalog, name))
        return mp_fail(error, MP_EXISTS,
                       "a region is already named %s; attach to it, or remove it first",
                       mp_quote(name).text);
    return account_allows(region->account, RESOURCE_NAMES, 1, error);
}

struct region *region_new(struct catalog *catalog, struct stored_plan *plan,
                          const struct terms *terms, struct mp_error *error)
{
    const struct encoded_plan *encoded = &plan->encoded;
    struct region *region = enlist(++catalog->state->last_id, catalog, plan);
    region->to_keep = terms->keep;
    region->size = region_counts_at(region);
    if (encoded->is_graph)
        region->size +=
            machine_whole_pages(mp_counts_size(encoded->op_count, encoded->buffer_count));
    if (*terms->group)
        region->group = group_join(catalog, terms->group, terms->slots, error);
    if ((*terms->group && !region->group) ||
        (*terms->name && !may_take_name(region, terms->name, error))) {
        end(region);
        return NULL;
    }
    if (*terms->name)
        take_name(region, terms->name);
    return region;
}

void region_place(struct region *region, struct extent *extent)
{
    region->extent = extent;
    region->base = extent ? extent->base : 0;
    change(region, REGION_COMMITTING, SAME_NAME);
}

void region_advance(struct region *region, enum region_state state)
{
    change(region, state, SAME_NAME);
}

void region_remove_name(struct region *region)
{
    change(region, region->state, DROP_NAME);
    region_end_if_unwanted(region);
}

struct region *region_adopt(uint64_t id, struct catalog *catalog, struct stored_plan *plan,
                            const struct terms *terms, struct extent *extent,
                            enum region_state state)
{
    struct region *region = enlist(id, catalog, plan);
    region->size = extent ? extent->size : 0;
    struct mp_error conflict;
    if (*terms->group)
        region->group = group_join(catalog, terms->group, terms->slots, &conflict);
    if (*terms->name && !region_find(catalog, terms->name))
        take_name(region, terms->name);
    region->to_keep = terms->keep && region->name;
    region_place(region, extent);
    region_advance(region, state);
    return region;
}
