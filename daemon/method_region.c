/* The methods that make, share and end regions. */
#include "daemon/methods.h"

#include "daemon/reservation.h"

#include <inttypes.h>
#include <utlist.h>

static bool check_name(msgpack_object_str name, struct mp_error *error)
{
    if (name.size == 0 || name.size > MP_MAX_NAME_BYTES)
        return mp_fail(error, name.size ? MP_TOO_LARGE : MP_INVALID,
                       "a region's name must have 1 to %d bytes", MP_MAX_NAME_BYTES);
    return true;
}

/* Sets `earlier` to the first answer if the request is a repeat, and to NULL if it is new. */
static bool check_seq(const struct request *request, enum effect effect,
                      const struct answer **earlier, struct mp_error *error)
{
    *earlier = NULL;
    if (request->seq == MP_NONE)
        return true;
    const struct request *other;
    DL_FOREACH (request->connection->requests, other)
        if (other != request && other->seq == request->seq)
            return mp_fail(error, MP_INVALID,
                           "seq %" PRIu64 " belongs to a request that is under way", request->seq);
    *earlier = client_recall(request->connection->client, request->seq);
    if (*earlier && (*earlier)->effect != effect)
        return mp_fail(error, MP_INVALID, "seq %" PRIu64 " was used for another method",
                       request->seq);
    return true;
}

static struct region *find_named(const struct arena *arena, msgpack_object_str name,
                                 struct mp_error *error)
{
    if (!check_name(name, error))
        return NULL;
    struct region *region = arena ? region_find(arena, name.ptr, name.size) : NULL;
    if (region && region->ready)
        return region;
    mp_error_set(error, MP_NOT_FOUND, MP_NO_INDEX, "no region is named %s",
                 mp_quote_bytes(name.ptr, name.size).text);
    return NULL;
}

static struct hold *find_hold(const struct client *client, uint64_t id, struct mp_error *error)
{
    struct hold *hold = hold_find(client, id);
    if (hold && hold->region->ready)
        return hold;
    mp_error_set(error, MP_NOT_FOUND, MP_NO_INDEX, "this client does not hold region %" PRIu64, id);
    return NULL;
}

bool method_reserve(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str id, name = {0};
    struct terms terms = {0};
    const struct mp_field fields[] = {
        {"plan", MP_TEXT, &id, MP_REQUIRED},
        {"seq", MP_NUMBER, &request->seq},
        {"name", MP_TEXT, &name},
        {"keep", MP_FLAG, &terms.keep},
        {"zero", MP_FLAG, &terms.zero},
        {0},
    };
    const struct answer *earlier;
    if (!mp_read_params(params, "reserve", fields, error) ||
        (name.ptr && !check_name(name, error)) ||
        !check_seq(request, EFFECT_RESERVE, &earlier, error))
        return false;
    if (terms.keep && !name.ptr)
        return mp_fail(error, MP_INVALID, "a kept region needs a name, by which to remove it");
    if (earlier) {
        reservation_reply(request, earlier);
        return true;
    }

    struct client *client = request->connection->client;
    struct stored_plan *plan = plan_cache_find(client->account, id.ptr, id.size);
    if (!plan)
        return mp_fail(error, MP_NOT_FOUND, "plan %s is not known, or was forgotten; send it again",
                       mp_quote_bytes(id.ptr, id.size).text);
    struct hold *hold = region_create(client, plan, name.ptr, name.size, error);
    plan_unref(plan);
    if (hold)
        reservation_start(request, hold, terms);
    return hold != NULL;
}

bool method_attach(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str name;
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &name, MP_REQUIRED}, {"seq", MP_NUMBER, &request->seq}, {0}};
    const struct answer *earlier;
    if (!mp_read_params(params, "attach", fields, error) ||
        !check_seq(request, EFFECT_ATTACH, &earlier, error))
        return false;

    struct client *client = request->connection->client;
    struct region *named = earlier ? NULL : find_named(client->arena, name, error);
    struct hold *hold = named ? hold_take(client, named, error) : NULL;
    if (earlier)
        hold = find_hold(client, earlier->hold, error);
    if (!hold)
        return false;
    const struct region *region = hold->region;
    struct answer answer = {request->seq, EFFECT_ATTACH, hold->id, region->base, region->size};
    if (!earlier)
        client_remember(client, answer);

    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    answer_put(&result, &answer);
    reply_add_plan(&reply, &result, region->plan, &region->plan->verdict, region->plan->for_attach);
    request_reply(request, &reply);
    return true;
}

bool method_release(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    uint64_t id;
    const struct mp_field fields[] = {
        {"region", MP_NUMBER, &id, MP_REQUIRED}, {"seq", MP_NUMBER, &request->seq}, {0}};
    const struct answer *earlier;
    if (!mp_read_params(params, "release", fields, error) ||
        !check_seq(request, EFFECT_RELEASE, &earlier, error))
        return false;
    if (!earlier) {
        struct client *client = request->connection->client;
        struct hold *hold = find_hold(client, id, error);
        if (!hold)
            return false;
        hold_release(hold);
        client_remember(client, (struct answer){request->seq, EFFECT_RELEASE, id});
    }
    request_reply_empty(request);
    return true;
}

bool method_remove(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str name;
    const struct mp_field fields[] = {{"name", MP_TEXT, &name, MP_REQUIRED}, {0}};
    if (!mp_read_params(params, "remove", fields, error))
        return false;
    const struct connection *connection = request->connection;
    struct region *region =
        find_named(arena_find(connection->daemon, connection->account->uid), name, error);
    if (!region)
        return false;
    region_remove_name(region);
    request_reply_empty(request);
    return true;
}
