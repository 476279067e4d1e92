/* The methods that only look. */
#include "daemon/methods/methods.h"

#include "daemon/rpc/server.h"
#include "daemon/rpc/spare.h"
#include "daemon/state/lifeline.h"
#include "daemon/state/tethers.h"
#include "proto/numbers.h"

#include <utlist.h>

typedef void describer(struct mp_map *result, const struct connection *asker);

static bool describe(struct request *request, const msgpack_object *params, const char *name,
                     describer *put_result, struct mp_error *error)
{
    if (!mp_read_params(params, name, (struct mp_field[]){{0}}, error))
        return false;
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    put_result(&result, request->connection);
    request_reply(request, &reply);
    return true;
}

static void put_planning(struct mp_map *result, const struct account *asker)
{
    const struct state *state = asker->state;
    const struct plan_gate *gate = &state->plans->gate;
    bool sees_all = asker->uid == 0;
    uint64_t plans = 0, bytes = 0;
    for (const struct account *account = state->accounts; account; account = account->hh.next) {
        if (sees_all || account == asker) {
            plans += HASH_CNT(by_id, account->plans.by_id);
            bytes += account->plans.bytes;
        }
    }
    const struct plan_load *load = sees_all ? &gate->load : &asker->plans.load;
    mp_put_number(mp_key(result, "plans"), plans);
    mp_put_number(mp_key(result, "plan_bytes"), bytes);
    mp_put_number(mp_key(result, "planning"), load->trials + load->searches);
    mp_put_number(mp_key(result, "plan_queue"), load->waiting);
    mp_put_number(mp_key(result, "plan_memory"), load->bytes);
    mp_put_number(mp_key(result, "plan_memory_limit"),
                  sees_all ? state->settings->plan_memory : gate_limit(gate, asker->uid));
}

static void put_status(struct mp_map *result, const struct connection *asker)
{
    const struct state *state = asker->account->state;
    mp_put_number(mp_key(result, "budget"), state->settings->budget);
    mp_put_number(mp_key(result, "used"), state->tally.granted);
    mp_put_number(mp_key(result, "peak"), state->peak);
    mp_put_number(mp_key(result, "cached"), state->memory->warmth.bytes);
    mp_put_number(mp_key(result, "cache_limit"), state->settings->cache);
    mp_put_number(mp_key(result, "kept"), state->tally.kept);
    uint64_t quota = account_limit(asker->account, RESOURCE_MEMORY);
    mp_put_number(mp_key(result, "quota"), smaller(quota, state->settings->budget));
    mp_put_number(mp_key(result, "quota_used"), asker->account->tally.granted);

    uint64_t regions = 0, clients = 0, waiters = 0;
    const struct catalog *catalog;
    DL_FOREACH (state->catalogs, catalog)
        regions += peer_may_use(&asker->peer, catalog->arena) ? catalog->tally.granted_count : 0;
    for (const struct client *client = state->clients; client; client = client->hh.next) {
        if (peer_may_use(&asker->peer, client->catalog->arena)) {
            clients += !client_is_shadow(client);
            waiters += client->waiting;
        }
    }
    mp_put_number(mp_key(result, "regions"), regions);
    mp_put_number(mp_key(result, "clients"), clients);
    mp_put_number(mp_key(result, "waiters"), waiters);
    put_planning(result, asker->account);
}

/* An array whose length is known only after its items. */
struct rows {
    struct mp_writer encoded;
    size_t count;
};

static struct mp_map add_row(struct rows *rows)
{
    rows->count++;
    return mp_put_map(&rows->encoded);
}

static void put_rows(struct mp_writer *writer, struct rows *rows)
{
    mp_put_array(writer, rows->count);
    mp_put_encoded(writer, rows->encoded.bytes, rows->encoded.size);
    writer->failed |= rows->encoded.failed;
    mp_writer_clear(&rows->encoded);
}

static void add_region(struct rows *rows, const struct region *region)
{
    static const char *const states[] = {[REGION_DRAFT] = "draft",
                                         [REGION_SHARED] = "shared",
                                         [REGION_PUBLISHED] = "published",
                                         [REGION_EVICTED] = "evicted"};
    const struct hold *hold;
    size_t holders = 0;
    DL_FOREACH (region->holds, hold)
        holders += !hold->is_shadow;
    struct mp_map row = add_row(rows);
    mp_put_number(mp_key(&row, "id"), region->id);
    mp_put_number(mp_key(&row, "identity"), region_identity(region));
    mp_put_text(mp_key(&row, "name"), region->name);
    mp_put_text(mp_key(&row, "arena"), region->catalog->arena->name);
    mp_put_text(mp_key(&row, "state"), states[region->state]);
    mp_put_text(mp_key(&row, "group"), region->group ? region->group->name : NULL);
    mp_put_number(mp_key(&row, "base"), region->base);
    mp_put_number(mp_key(&row, "size"), region->size);
    mp_put_number(mp_key(&row, "buffers"), region->plan->encoded.buffer_count);
    mp_put_number(mp_key(&row, "holders"), holders);
    mp_put_flag(mp_key(&row, "kept"), region_is_kept(region));
}

static void add_holds(struct rows *rows, const struct region *region)
{
    const struct hold *hold;
    DL_FOREACH (region->holds, hold) {
        if (hold->is_shadow)
            continue;
        struct mp_map row = add_row(rows);
        mp_put_number(mp_key(&row, "id"), region->id);
        mp_put_number(mp_key(&row, "pid"), (uint64_t)hold->client->pid);
        mp_put_text(mp_key(&row, "command"), hold->client->command);
    }
}

static void put_per_region(struct mp_writer *writer, const struct connection *asker,
                           void (*add)(struct rows *, const struct region *))
{
    struct rows rows = {0};
    const struct catalog *catalog;
    const struct region *region;
    tethers_survey(asker->account->state);
    DL_FOREACH (asker->account->state->catalogs, catalog) {
        if (!peer_may_use(&asker->peer, catalog->arena))
            continue;
        DL_FOREACH (catalog->regions, region)
            if (region_is_granted(region))
                add(&rows, region);
    }
    put_rows(writer, &rows);
}

static void put_regions(struct mp_map *result, const struct connection *asker)
{
    put_per_region(mp_key(result, "regions"), asker, add_region);
}

static void put_holds(struct mp_map *result, const struct connection *asker)
{
    put_per_region(mp_key(result, "holds"), asker, add_holds);
}

static void add_client(struct rows *rows, const struct client *client, const char *arena)
{
    struct mp_map row = add_row(rows);
    mp_put_number(mp_key(&row, "pid"), (uint64_t)client->pid);
    mp_put_number(mp_key(&row, "uid"), client->account->uid);
    mp_put_text(mp_key(&row, "command"), client->command);
    mp_put_text(mp_key(&row, "arena"), arena);
    mp_put_number(mp_key(&row, "regions"), client_shown_count(client));
    mp_put_number(mp_key(&row, "bytes"), client_shown_bytes(client));
    mp_put_number(mp_key(&row, "waiting"), client->waiting);
    mp_put_flag(mp_key(&row, "connected"), client->speaker != NULL);
    mp_put_flag(mp_key(&row, "evicted"), client->evicted);
}

/* As a client of its own arena that holds nothing, so that its process can be found. */
static void add_unopened(struct rows *rows, struct connection *connection)
{
    struct client client = {.account = connection->account,
                            .pid = connection->peer.pid,
                            .speaker = &connection->speaker};
    client_read_command(&client);
    char arena[ARENA_NAME_SIZE];
    peer_name_own_arena(&connection->peer, arena);
    add_client(rows, &client, arena);
}

static void put_clients(struct mp_map *result, const struct connection *asker)
{
    struct rows rows = {0};
    tethers_survey(asker->account->state);
    for (const struct client *client = asker->account->state->clients; client;
         client = client->hh.next)
        if (peer_may_use(&asker->peer, client->catalog->arena) && !client_is_shadow(client))
            add_client(&rows, client, client->catalog->arena->name);
    for (struct connection *each = asker->server->connections; each; each = each->next)
        if (!each->client && connection_is_in_the_way(each, asker))
            add_unopened(&rows, each);
    put_rows(mp_key(result, "clients"), &rows);
}

bool method_status(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "status", put_status, error);
}

bool method_regions(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "regions", put_regions, error);
}

bool method_holds(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "holds", put_holds, error);
}

bool method_clients(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "clients", put_clients, error);
}
