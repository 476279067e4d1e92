/* The methods that only look. */
#include "daemon/methods.h"

#include "daemon/client.h"
#include "daemon/dispatch.h"
#include "daemon/region.h"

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

static bool may_see(const struct connection *asker, const struct arena *arena)
{
    return asker->account->uid == 0 || asker->account->uid == arena->owner;
}

static void put_hello(struct mp_map *result, const struct connection *asker)
{
    (void)asker;
    mp_put_number(mp_key(result, "version"), MP_PROTOCOL_VERSION);
    mp_put_text(mp_key(result, "release"), PACKAGE_VERSION);
    dispatch_put_methods(mp_key(result, "methods"));
    size_t count = 0;
    while (planner_strategy_name(count))
        count++;
    mp_put_array(mp_key(result, "strategies"), count);
    for (size_t i = 0; i < count; i++)
        mp_put_text(result->writer, planner_strategy_name(i));
}

static void put_status(struct mp_map *result, const struct connection *asker)
{
    const struct daemon *daemon = asker->daemon;
    mp_put_number(mp_key(result, "budget"), daemon->settings.budget);
    mp_put_number(mp_key(result, "used"), daemon->used);
    mp_put_number(mp_key(result, "peak"),
                  daemon->peak > daemon->used ? daemon->peak : daemon->used);
    mp_put_number(mp_key(result, "cached"), 0); /* released pages go straight back to the kernel */
    mp_put_number(mp_key(result, "regions"), daemon->region_count);
    mp_put_number(mp_key(result, "clients"), HASH_COUNT(daemon->clients));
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
    const struct hold *hold;
    size_t holders;
    DL_COUNT(region->holds, hold, holders);
    struct mp_map row = add_row(rows);
    mp_put_text(mp_key(&row, "name"), region->name);
    mp_put_text(mp_key(&row, "arena"), region->arena->name);
    mp_put_number(mp_key(&row, "base"), region->base);
    mp_put_number(mp_key(&row, "size"), region->size);
    mp_put_number(mp_key(&row, "buffers"), region->plan->buffer_count);
    mp_put_number(mp_key(&row, "holders"), holders);
    mp_put_flag(mp_key(&row, "kept"), region->kept);
}

static void put_regions(struct mp_map *result, const struct connection *asker)
{
    struct rows rows = {0};
    const struct arena *arena;
    const struct region *region;
    DL_FOREACH (asker->daemon->arenas, arena) {
        if (!may_see(asker, arena))
            continue;
        DL_FOREACH (arena->regions, region)
            if (region->ready)
                add_region(&rows, region);
    }
    put_rows(mp_key(result, "regions"), &rows);
}

static void add_client(struct rows *rows, const struct client *client)
{
    uint64_t regions = 0, bytes = 0;
    for (const struct hold *hold = client->holds; hold; hold = hold->hh.next) {
        regions += hold->region->ready;
        bytes += hold->region->ready ? hold->region->size : 0;
    }
    struct mp_map row = add_row(rows);
    mp_put_number(mp_key(&row, "pid"), (uint64_t)client->pid);
    mp_put_number(mp_key(&row, "uid"), client->account->uid);
    mp_put_text(mp_key(&row, "command"), client->command);
    mp_put_text(mp_key(&row, "arena"), client->arena->name);
    mp_put_number(mp_key(&row, "regions"), regions);
    mp_put_number(mp_key(&row, "bytes"), bytes);
    mp_put_flag(mp_key(&row, "connected"), client->connection != NULL);
}

static void put_clients(struct mp_map *result, const struct connection *asker)
{
    struct rows rows = {0};
    for (const struct client *client = asker->daemon->clients; client; client = client->hh.next)
        if (may_see(asker, client->arena))
            add_client(&rows, client);
    put_rows(mp_key(result, "clients"), &rows);
}

bool method_hello(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "hello", put_hello, error);
}

bool method_status(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "status", put_status, error);
}

bool method_regions(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "regions", put_regions, error);
}

bool method_clients(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    return describe(request, params, "clients", put_clients, error);
}
