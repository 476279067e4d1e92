#include "daemon/state/region.h"

#include "daemon/base/allocate.h"
#include "daemon/base/machine.h"
#include "daemon/state/client.h"
#include "daemon/state/hold.h"
#include "proto/numbers.h"

#include <utlist.h>

struct region *region_find(const struct arena *arena, msgpack_object_str name)
{
    struct region *region;
    HASH_FIND(hh, arena->names, name.ptr, name.size, region);
    return region;
}

uint64_t region_counts_at(const struct region *region)
{
    return machine_whole_pages(region->plan->peak);
}

static bool take_name(struct region *region, msgpack_object_str name, struct mp_error *error)
{
    if (region_find(region->arena, name))
        return mp_fail(error, MP_EXISTS,
                       "a region is already named %s; attach to it, or remove it first",
                       mp_quote_bytes(name.ptr, name.size).text);
    if (!account_charge(region->account, RESOURCE_NAMES, 1, error))
        return false;
    region->name = memcpy(must_allocate(name.size + 1), name.ptr, name.size);
    HASH_ADD_KEYPTR(hh, region->arena->names, region->name, name.size, region);
    region->arena->daemon->names_changed = true;
    return true;
}

static void count_as_kept(const struct region *region, int sign)
{
    if (!region_is_kept(region))
        return;
    struct daemon *daemon = region->arena->daemon;
    daemon->kept += (uint64_t)sign * region->size;
    region->account->kept += (uint64_t)sign * region->size;
    if (region->group)
        region->group->kept += (uint64_t)sign;
    daemon->room_changed = true; /* some waiters may have lost all hope */
}

static void count_as_granted(const struct region *region, int sign)
{
    struct daemon *daemon = region->arena->daemon;
    daemon->region_count += (size_t)sign;
    region->arena->region_count += (size_t)sign;
    daemon->granted += (uint64_t)sign * region->size;
    region->account->granted += (uint64_t)sign * region->size;
}

static void drop_name(struct region *region)
{
    if (!region->name)
        return;
    struct daemon *daemon = region->arena->daemon;
    HASH_DELETE(hh, region->arena->names, region);
    account_refund(region->account, RESOURCE_NAMES, 1);
    free(region->name);
    region->name = NULL;
    count_as_kept(region, -1);
    region->to_keep = false;
    daemon->names_changed = true;
}

/* Gives up its name, its slot and its share of the budget. */
static void withdraw(struct region *region)
{
    struct daemon *daemon = region->arena->daemon;
    bool placed = region->state != REGION_WAITING;
    drop_name(region);
    if (region->group) {
        region->group->out -= placed;
        group_leave(region->group);
        region->group = NULL;
    }
    daemon->used -= placed ? region->size : 0;
    account_refund(region->account, RESOURCE_MEMORY, placed ? region->size : 0);
    if (region_is_granted(region))
        count_as_granted(region, -1);
    daemon->room_changed = true;
}

void region_end_if_unwanted(struct region *region)
{
    if (region->live_holds > 0 || region_is_kept(region))
        return;
    struct arena *arena = region->arena;
    bool has_all_pages = region_is_granted(region) && region->state != REGION_HOLLOW;
    if (region->state != REGION_HOLLOW)
        withdraw(region);
    if (region->holds) {
        region->state = REGION_HOLLOW;
        ledger_region(region);
        if (region->extent && has_all_pages)
            garbage_hollow(arena, region->extent);
        return;
    }
    if (region_is_granted(region))
        ledger_end(&arena->daemon->ledger, region->id);
    if (region->extent)
        (has_all_pages ? garbage_keep : garbage_return)(arena, region->extent);
    DL_DELETE(arena->regions, region); // NOLINT(clang-analyzer-core.NullDereference)
    plan_unref(region->plan);
    free(region);
    arena_unref(arena);
}

static struct region *region_new(uint64_t id, struct arena *arena, struct stored_plan *plan,
                                 const struct terms *terms)
{
    struct region *region = must_allocate(sizeof *region);
    region->id = id;
    region->arena = arena_ref(arena);
    region->account = plan->account;
    region->plan = plan_ref(plan);
    region->to_keep = terms->keep;
    region->size = region_counts_at(region);
    if (plan->is_graph)
        region->size += machine_whole_pages(mp_counts_size(plan->op_count, plan->buffer_count));
    DL_APPEND(arena->regions, region);
    return region;
}

struct hold *region_create(struct client *client, struct stored_plan *plan,
                           const struct terms *terms, struct mp_error *error)
{
    struct region *region =
        region_new(++client->arena->daemon->last_id, client->arena, plan, terms);
    if (terms->group.ptr)
        region->group = group_join(region->arena, terms->group, terms->slots, error);
    struct hold *hold = NULL;
    if ((!terms->group.ptr || region->group) &&
        (!terms->name.ptr || take_name(region, terms->name, error)))
        hold = hold_take(client, region, error);
    if (!hold)
        region_end_if_unwanted(region);
    return hold;
}

void region_place(struct region *region, struct extent *extent)
{
    region->state = REGION_COMMITTING;
    region->extent = extent;
    region->base = extent ? extent->base : 0;
    region->arena->daemon->used += region->size;
    account_take(region->account, RESOURCE_MEMORY, region->size);
    if (region->group)
        region->group->out++;
}

void region_advance(struct region *region, enum region_state state)
{
    struct daemon *daemon = region->arena->daemon;
    if (!region_is_granted(region))
        count_as_granted(region, 1);
    daemon->peak = larger(daemon->peak, daemon->granted);
    region->state = state;
    count_as_kept(region, 1);
    ledger_region(region);
    daemon->names_changed |= region->name != NULL;
}

void region_remove_name(struct region *region)
{
    drop_name(region);
    ledger_region(region);
    region_end_if_unwanted(region);
}

struct region *region_adopt(uint64_t id, struct arena *arena, struct stored_plan *plan,
                            const struct terms *terms, struct extent *extent,
                            enum region_state state)
{
    struct region *region = region_new(id, arena, plan, terms);
    region->size = extent ? extent->size : 0;
    struct mp_error conflict;
    if (terms->group.ptr)
        region->group = group_join(arena, terms->group, terms->slots, &conflict);
    if (terms->name.ptr && !take_name(region, terms->name, &conflict))
        region->to_keep = false;
    region_place(region, extent);
    region_advance(region, state == REGION_HOLLOW ? REGION_DRAFT : state);
    if (state == REGION_HOLLOW)
        withdraw(region);
    region->state = state;
    return region;
}
