#include "daemon/region.h"

#include "daemon/client.h"
#include "daemon/log.h"
#include "daemon/machine.h"

#include <utlist.h>

struct region *region_find(const struct arena *arena, const char *name, size_t length)
{
    struct region *region;
    HASH_FIND(hh, arena->names, name, length, region);
    return region;
}

uint64_t region_counts_at(const struct region *region)
{
    return round_up(region->plan->peak, machine_page_size());
}

static bool take_name(struct region *region, const char *name, size_t length,
                      struct mp_error *error)
{
    if (region_find(region->arena, name, length))
        return mp_fail(error, MP_EXISTS,
                       "a region is already named %s; attach to it, or remove it first",
                       mp_quote_bytes(name, length).text);
    if (!account_charge(region->account, RESOURCE_NAMES, 1, error))
        return false;
    region->name = memcpy(must_allocate(length + 1), name, length);
    HASH_ADD_KEYPTR(hh, region->arena->names, region->name, length, region);
    return true;
}

static void drop_name(struct region *region)
{
    if (!region->name)
        return;
    HASH_DELETE(hh, region->arena->names, region);
    account_refund(region->account, RESOURCE_NAMES, 1);
    free(region->name);
    region->name = NULL;
    region->kept = false;
}

static void end_if_unwanted(struct region *region)
{
    if (region->holds || region->kept)
        return;
    struct arena *arena = region->arena;
    drop_name(region);
    DL_DELETE(arena->regions, region);
    if (region->ready)
        arena->daemon->region_count--;
    if (region->extent) {
        arena->daemon->used -= region->size;
        arena_return(arena, region->extent);
    }
    plan_unref(region->plan);
    free(region);
    arena_unref(arena);
}

struct hold *region_create(struct client *client, struct stored_plan *plan, const char *name,
                           size_t length, struct mp_error *error)
{
    struct region *region = must_allocate(sizeof *region);
    region->arena = arena_ref(client->arena);
    region->account = client->account;
    region->plan = plan_ref(plan);
    region->size = region_counts_at(region) +
                   (plan->is_graph ? round_up(mp_counts_size(plan->op_count, plan->buffer_count),
                                              machine_page_size())
                                   : 0);
    DL_APPEND(region->arena->regions, region);

    struct hold *hold = NULL;
    if (length == 0 || take_name(region, name, length, error))
        hold = hold_take(client, region, error);
    if (!hold)
        end_if_unwanted(region);
    return hold;
}

void region_place(struct region *region, struct extent *extent)
{
    region->extent = extent;
    region->base = extent->base;
    region->arena->daemon->used += region->size;
}

void region_remove_name(struct region *region)
{
    drop_name(region);
    end_if_unwanted(region);
}

struct hold *hold_take(struct client *client, struct region *region, struct mp_error *error)
{
    if (!account_charge(client->account, RESOURCE_HOLDS, 1, error))
        return NULL;
    struct hold *hold = must_allocate(sizeof *hold);
    hold->id = ++region->arena->daemon->last_hold_id;
    hold->client = client;
    hold->region = region;
    DL_APPEND(region->holds, hold);
    HASH_ADD(hh, client->holds, id, sizeof hold->id, hold);
    return hold;
}

struct hold *hold_find(const struct client *client, uint64_t id)
{
    struct hold *hold;
    HASH_FIND(hh, client->holds, &id, sizeof id, hold);
    return hold;
}

void hold_release(struct hold *hold)
{
    struct region *region = hold->region;
    HASH_DELETE(hh, hold->client->holds, hold);
    DL_DELETE(region->holds, hold);
    account_refund(hold->client->account, RESOURCE_HOLDS, 1);
    free(hold);
    end_if_unwanted(region);
}
