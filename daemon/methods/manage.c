/* The methods that take memory back, or hurry a request. */
#include "daemon/methods/methods.h"

#include "daemon/base/allocate.h"
#include "daemon/base/log.h"
#include "daemon/memory/returns.h"
#include "daemon/memory/warm.h"
#include "daemon/rpc/server.h"
#include "daemon/rpc/spare.h"
#include "daemon/state/lifeline.h"

#include <inttypes.h>
#include <utlist.h>

struct trimming {
    struct return_watch watch;
    struct request *request;
    struct memory *memory;
    uint64_t bytes;
};

static void reply_with_number(struct request *request, const char *key, uint64_t number)
{
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    mp_put_number(mp_key(&result, key), number);
    request_reply(request, &reply);
}

static void finish_trim(struct return_watch *watch)
{
    struct trimming *self = CONTAINER_OF(watch, struct trimming, watch);
    reply_with_number(self->request, "bytes", self->bytes);
    free(self);
}

static void sweep(struct return_watch *watch)
{
    struct trimming *self = CONTAINER_OF(watch, struct trimming, watch);
    const struct connection *asker = self->request->connection;
    struct arena *arena;
    DL_FOREACH (self->memory->arenas, arena)
        if (peer_may_use(&asker->peer, arena))
            return_remnants(arena);
    watch->done = finish_trim;
    returns_watch(self->memory, watch);
}

static void abandon_trim(void *work)
{
    struct trimming *self = work;
    returns_unwatch(self->memory, &self->watch);
    free(self);
}

bool method_trim(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    if (!mp_read_params(params, "trim", (struct mp_field[]){{0}}, error))
        return false;
    struct memory *memory = request->connection->account->state->memory;
    struct trimming *self = must_allocate(sizeof *self);
    *self = (struct trimming){{.done = sweep}, request, memory};
    const struct arena *arena;
    DL_FOREACH (memory->arenas, arena)
        if (peer_may_use(&request->connection->peer, arena))
            self->bytes += warm_trim(memory, arena);
    request->work = self;
    request->abandon = abandon_trim;
    returns_watch(memory, &self->watch);
    return true;
}

static bool is_named(const struct client *client, const struct connection *asker, uint64_t pid)
{
    return (uint64_t)client->pid == pid && peer_may_use(&asker->peer, client->catalog->arena);
}

/*
 * A process's tethers are spared, since its forked children may be reading through them. They are
 * taken when they are all that is left under the pid, or could otherwise never end.
 */
static uint64_t evict_process(const struct connection *asker, uint64_t pid)
{
    struct client *clients = asker->account->state->clients;
    bool has_own_client = false;
    for (const struct client *client = clients; client; client = client->hh.next)
        has_own_client |= is_named(client, asker, pid) && !client_is_tether(client);
    uint64_t count = 0;
    for (struct client *client = clients; client; client = client->hh.next) {
        bool is_spared = has_own_client && client_is_tether(client) && client_has_lifeline(client);
        if (is_named(client, asker, pid) && !is_spared) {
            count += !client_is_shadow(client);
            client_evict(client);
        }
    }
    return count;
}

/* Frees the process's places under a limit of connections. Counts those that had no client. */
static uint64_t disconnect_process(const struct connection *asker, uint64_t pid)
{
    uint64_t count = 0;
    for (struct connection *each = asker->server->connections; each; each = each->next) {
        const struct client *client = each->client;
        bool is_its = client ? client->evicted && is_named(client, asker, pid)
                             : (uint64_t)each->peer.pid == pid;
        if (is_its && connection_is_in_the_way(each, asker)) {
            each->broken = true;
            count += !client;
        }
    }
    /* Only now, since the first to go takes the uid below its limit. */
    struct connection *each, *following;
    DL_FOREACH_SAFE (asker->server->connections, each, following)
        if (each->broken && each != asker)
            connection_close(each);
    return count;
}

bool method_evict(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    uint64_t pid;
    const struct mp_field fields[] = {{"pid", MP_NUMBER, &pid, MP_REQUIRED}, {0}};
    if (!mp_read_params(params, "evict", fields, error))
        return false;
    const struct connection *asker = request->connection;
    uint64_t count = evict_process(asker, pid);
    count += disconnect_process(asker, pid);
    if (count == 0)
        return mp_fail(error, MP_NOT_FOUND, "no client has pid %" PRIu64, pid);
    log_line(LOG_NOTICE, "pid %" PRIu64 " was evicted by pid %d of uid %u", pid, asker->peer.pid,
             asker->account->uid);
    reply_with_number(request, "clients", count);
    return true;
}

bool method_cancel(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    uint64_t id;
    const struct mp_field fields[] = {{"id", MP_NUMBER, &id, MP_REQUIRED}, {0}};
    if (!mp_read_params(params, "cancel", fields, error))
        return false;
    struct request *other;
    DL_FOREACH (request->connection->requests, other)
        if (other->id == id && other != request)
            break;
    if (!other)
        return mp_fail(error, MP_NOT_FOUND,
                       "request %" PRIu64 " is not under way on this connection", id);
    if (other->hurry)
        other->hurry(other->work);
    request_reply_empty(request);
    return true;
}
