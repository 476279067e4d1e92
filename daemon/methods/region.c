/* The methods that make, share and end regions. */
#include "daemon/methods/methods.h"

#include "daemon/methods/lifeline_reply.h"
#include "daemon/state/answer.h"
#include "daemon/state/claim.h"
#include "daemon/state/name_wait.h"

#include <unistd.h>

static bool check_name(msgpack_object_str name, const char *of, struct mp_error *error)
{
    if (name.ptr && (name.size == 0 || name.size > MP_MAX_NAME_BYTES))
        return mp_fail(error, name.size ? MP_TOO_LARGE : MP_INVALID,
                       "a %s's name must have 1 to %d bytes", of, MP_MAX_NAME_BYTES);
    return true;
}

static bool check_terms(struct terms *terms, struct mp_error *error)
{
    if (!check_name(terms->name, "region", error) || !check_name(terms->group, "group", error))
        return false;
    if (terms->keep && !terms->name.ptr)
        return mp_fail(error, MP_INVALID, "a kept region needs a name, by which to remove it");
    if (terms->draft && !terms->name.ptr)
        return mp_fail(error, MP_INVALID, "a draft needs a name, under which to publish it");
    if (terms->or_attach && !terms->draft)
        return mp_fail(error, MP_INVALID, "\"or_attach\" needs \"draft\"");
    if (terms->slots != MP_NONE && (!terms->group.ptr || terms->slots == 0))
        return mp_fail(error, MP_INVALID, "\"slots\" must be at least 1, and needs a \"group\"");
    if (terms->slots == MP_NONE)
        terms->slots = 1;
    return true;
}

bool method_reserve(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str id;
    struct terms terms = {.slots = MP_NONE};
    const struct mp_field fields[] = {
        {"plan", MP_TEXT, &id, MP_REQUIRED},
        {"seq", MP_NUMBER, &request->seq},
        {"name", MP_TEXT, &terms.name},
        {"wait_ms", MP_NUMBER, &terms.wait_ms},
        {"group", MP_TEXT, &terms.group},
        {"slots", MP_NUMBER, &terms.slots},
        {"keep", MP_FLAG, &terms.keep},
        {"zero", MP_FLAG, &terms.zero},
        {"draft", MP_FLAG, &terms.draft},
        {"or_attach", MP_FLAG, &terms.or_attach},
        {0},
    };
    bool repeated;
    if (!mp_read_params(params, "reserve", fields, error) || !check_terms(&terms, error) ||
        !answer_if_repeated(request, EFFECT_RESERVE, &repeated, error))
        return false;
    if (repeated)
        return true;
    struct stored_plan *plan = plan_cache_find(request->connection->account, id.ptr, id.size);
    if (!plan)
        return mp_fail(error, MP_NOT_FOUND, "plan %s is not known, or was forgotten; send it again",
                       mp_quote_bytes(id.ptr, id.size).text);
    bool started =
        (terms.or_attach ? name_wait_start : reservation_start)(request, plan, &terms, error);
    plan_unref(plan);
    return started;
}

bool method_attach(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    struct terms terms = {0};
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &terms.name, MP_REQUIRED},
        {"seq", MP_NUMBER, &request->seq},
        {"wait_ms", MP_NUMBER, &terms.wait_ms},
        {0},
    };
    bool repeated;
    return mp_read_params(params, "attach", fields, error) &&
           check_name(terms.name, "region", error) &&
           answer_if_repeated(request, EFFECT_ATTACH, &repeated, error) &&
           (repeated || name_wait_start(request, NULL, &terms, error));
}

bool method_release(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    uint64_t id;
    const struct mp_field fields[] = {
        {"region", MP_NUMBER, &id, MP_REQUIRED}, {"seq", MP_NUMBER, &request->seq}, {0}};
    bool repeated;
    if (!mp_read_params(params, "release", fields, error) ||
        !answer_if_repeated(request, EFFECT_RELEASE, &repeated, error))
        return false;
    struct hold *hold = repeated ? NULL : hold_find(request->connection->client, id, error);
    if (hold)
        answer_release(request, hold);
    return repeated || hold;
}

static struct region *read_held(const struct request *request, const msgpack_object *params,
                                const char *name, struct mp_error *error)
{
    uint64_t id;
    const struct mp_field fields[] = {{"region", MP_NUMBER, &id, MP_REQUIRED}, {0}};
    struct hold *hold = mp_read_params(params, name, fields, error)
                            ? hold_find(request->connection->client, id, error)
                            : NULL;
    return hold ? hold->region : NULL;
}

bool method_publish(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    struct region *region = read_held(request, params, "publish", error);
    if (!region)
        return false;
    if (region->state == REGION_SHARED)
        return mp_fail(error, MP_INVALID,
                       "only a region that was reserved as a draft can be published");
    if (region->state == REGION_DRAFT && !region->name)
        return mp_fail(error, MP_NOT_FOUND, "the draft's name has been removed");
    if (region->state == REGION_DRAFT)
        region_advance(region, REGION_PUBLISHED);
    /* Now, since a release may follow in the same turn. */
    name_waits_advance(request->connection->daemon);
    request_reply_empty(request);
    return true;
}

bool method_tether(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    struct region *region = read_held(request, params, "tether", error);
    if (!region)
        return false;
    if (region->state != REGION_PUBLISHED)
        return mp_fail(error, MP_INVALID, "only a published region can be tethered");
    int lifeline;
    struct client *tether = client_new(request->connection, region->arena, &lifeline, error);
    if (!tether)
        return false;
    struct hold *hold = hold_take(tether, region, error);
    if (!hold) {
        close(lifeline); /* which ends the tether */
        return false;
    }
    hold_confirm(hold);
    struct reply reply;
    request_result(request, &reply);
    reply.descriptors[reply.descriptor_count++] = lifeline;
    handover_start(request, tether, &reply);
    return true;
}

static struct region *find_to_remove(const struct connection *connection,
                                     msgpack_object_str arena_name, msgpack_object_str name,
                                     struct mp_error *error)
{
    const struct arena *arena =
        connection->client && !arena_name.ptr ? connection->client->arena : NULL;
    char chosen[ARENA_NAME_SIZE];
    if (!arena &&
        !peer_choose_arena(&connection->peer, connection->daemon, arena_name, chosen, error))
        return NULL;
    arena = arena ? arena : arena_find(connection->daemon, chosen);
    struct region *region = arena ? region_find(arena, name) : NULL;
    if (region && region_is_granted(region))
        return region;
    mp_error_set(error, MP_NOT_FOUND, MP_NO_INDEX, "no region is named %s",
                 mp_quote_bytes(name.ptr, name.size).text);
    return NULL;
}

bool method_remove(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str name, arena = {0};
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &name, MP_REQUIRED},
        {"arena", MP_TEXT, &arena},
        {"seq", MP_NUMBER, &request->seq},
        {0},
    };
    struct client *client = request->connection->client;
    bool repeated;
    if (!mp_read_params(params, "remove", fields, error) || !check_name(name, "region", error))
        return false;
    if (request->seq != MP_NONE && !client)
        return mp_fail(error, MP_INVALID, "\"seq\" needs an \"open\" first");
    if (!answer_if_repeated(request, EFFECT_REMOVE, &repeated, error))
        return false;
    struct region *region =
        repeated ? NULL : find_to_remove(request->connection, arena, name, error);
    if (!region)
        return repeated;
    if (client)
        answer_remember(client, (struct answer){request->seq, .effect = EFFECT_REMOVE});
    region_remove_name(region);
    request_reply_empty(request);
    return true;
}
