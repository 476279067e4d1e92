#include "daemon/state/hold.h"

#include "daemon/base/allocate.h"
#include "daemon/base/observer.h"

#include <inttypes.h>
#include <utlist.h>

static struct hold *hold_new(uint64_t id, struct client *client, struct region *region)
{
    struct hold *hold = must_allocate(sizeof *hold);
    hold->id = id;
    hold->client = client;
    hold->region = region;
    DL_APPEND(region->holds, hold);
    region->live_holds += !client->evicted;
    HASH_ADD(hh, client->holds, id, sizeof hold->id, hold);
    account_take(client->account, RESOURCE_HOLDS, 1);
    return hold;
}

struct hold *hold_take(struct client *client, struct region *region, struct mp_error *error)
{
    if (!account_allows(client->account, RESOURCE_HOLDS, 1, error))
        return NULL;
    return hold_new(++region->catalog->state->last_id, client, region);
}

void hold_adopt(uint64_t id, struct client *client, struct region *region)
{
    hold_confirm(hold_new(id, client, region));
}

void hold_confirm(struct hold *hold)
{
    hold->confirmed = true;
    if (hold->client->confirmed)
        NOTIFY(hold->client->account->state->observer, hold_made, hold);
    hold->client->held_bytes += hold->region->size;
    hold->client->held_count++;
}

struct hold *hold_find(const struct client *client, uint64_t id, struct mp_error *error)
{
    struct hold *hold;
    HASH_FIND(hh, client->holds, &id, sizeof id, hold);
    if (hold && hold->confirmed)
        return hold;
    mp_error_set(error, MP_NOT_FOUND, MP_NO_INDEX, "this client does not hold region %" PRIu64, id);
    return NULL;
}

void hold_release(struct hold *hold)
{
    struct region *region = hold->region;
    struct client *client = hold->client;
    HASH_DELETE(hh, client->holds, hold);
    DL_DELETE(region->holds, hold);
    region->live_holds -= !client->evicted;
    if (hold->confirmed) {
        client->held_bytes -= region->size;
        client->held_count--;
        NOTIFY(client->account->state->observer, hold_ended, hold);
    }
    account_refund(client->account, RESOURCE_HOLDS, 1);
    free(hold);
    region_end_if_unwanted(region);
}

void holds_forfeit(struct client *client)
{
    for (struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        hold->region->live_holds--;
        region_end_if_unwanted(hold->region);
    }
}
