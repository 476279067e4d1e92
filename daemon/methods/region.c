/* The methods that make, share and end regions. */
#include "daemon/methods/methods.h"

#include "daemon/methods/lifeline_reply.h"
#include "daemon/methods/once.h"
#include "daemon/state/admission.h"
#include "daemon/state/lifeline.h"
#include "proto/pools.h"

#include <unistd.h>

/* Leaves `name` alone if the text is absent. */
static bool read_name(msgpack_object_str text, const char *of,
                      char name[static MP_MAX_NAME_BYTES + 1], struct mp_error *error)
{
    if (!text.ptr)
        return true;
    if (text.size == 0 || text.size > MP_MAX_NAME_BYTES)
        return mp_fail(error, text.size ? MP_TOO_LARGE : MP_INVALID,
                       "a %s's name must have 1 to %d bytes", of, MP_MAX_NAME_BYTES);
    memcpy(name, text.ptr, text.size);
    name[text.size] = '\0';
    return true;
}

static void finish_claim(void *request, const struct answer *answer, const struct region *region,
                         const struct mp_error *error)
{
    if (error)
        request_fail(request, error);
    else
        reply_with_answer(request, answer, region);
}

static void hurry_claim(void *claim)
{
    claim_hurry(claim);
}

static void abandon_claim(void *claim)
{
    claim_free(claim);
}

static void start_claim(struct request *request, struct stored_plan *plan,
                        const struct terms *terms)
{
    request->work =
        claim_new(request->connection->client, plan, terms, request->seq, finish_claim, request);
    request->hurry = hurry_claim;
    request->abandon = abandon_claim;
    claim_start(request->work);
}

static bool check_terms(struct terms *terms, struct mp_error *error)
{
    if (terms->keep && !*terms->name)
        return mp_fail(error, MP_INVALID, "a kept region needs a name, by which to remove it");
    if (terms->draft && !*terms->name)
        return mp_fail(error, MP_INVALID, "a draft needs a name, under which to publish it");
    if (terms->or_attach && !terms->draft)
        return mp_fail(error, MP_INVALID, "\"or_attach\" needs \"draft\"");
    if (terms->slots != MP_NONE && (!*terms->group || terms->slots == 0))
        return mp_fail(error, MP_INVALID, "\"slots\" must be at least 1, and needs a \"group\"");
    if (terms->slots == MP_NONE)
        terms->slots = 1;
    return true;
}

bool method_reserve(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str id, name = {0}, group = {0};
    struct terms terms = {.slots = MP_NONE};
    const struct mp_field fields[] = {
        {"plan", MP_TEXT, &id, MP_REQUIRED},
        {"seq", MP_NUMBER, &request->seq},
        {"name", MP_TEXT, &name},
        {"wait_ms", MP_NUMBER, &terms.wait_ms},
        {"group", MP_TEXT, &group},
        {"slots", MP_NUMBER, &terms.slots},
        {"keep", MP_FLAG, &terms.keep},
        {"zero", MP_FLAG, &terms.zero},
        {"draft", MP_FLAG, &terms.draft},
        {"or_attach", MP_FLAG, &terms.or_attach},
        {"patient", MP_FLAG, &terms.patient},
        {0},
    };
    bool repeated;
    if (!mp_read_params(params, "reserve", fields, error) ||
        !read_name(name, "region", terms.name, error) ||
        !read_name(group, "group", terms.group, error) || !check_terms(&terms, error) ||
        !reply_if_repeated(request, EFFECT_RESERVE, &repeated, error))
        return false;
    if (repeated)
        return true;
    struct stored_plan *plan =
        plan_store_find(&request->connection->account->plans, id.ptr, id.size);
    if (!plan)
        return mp_fail(error, MP_NOT_FOUND, "plan %s is not known, or was forgotten; send it again",
                       mp_quote_bytes(id.ptr, id.size).text);
    bool has_pools = plan->encoded.has_pools;
    if (!has_pools)
        start_claim(request, plan, &terms);
    plan_unref(plan);
    return !has_pools || mp_fail(error, MP_INVALID, MP_POOLS_ARE_NOT_RESERVED);
}

bool method_attach(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str name;
    struct terms terms = {.identity = MP_NONE};
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &name, MP_REQUIRED},
        {"identity", MP_NUMBER, &terms.identity},
        {"seq", MP_NUMBER, &request->seq},
        {"wait_ms", MP_NUMBER, &terms.wait_ms},
        {0},
    };
    bool repeated;
    if (!mp_read_params(params, "attach", fields, error) ||
        !read_name(name, "region", terms.name, error) ||
        !reply_if_repeated(request, EFFECT_ATTACH, &repeated, error))
        return false;
    terms.has_identity = terms.identity != MP_NONE;
    if (!repeated)
        start_claim(request, NULL, &terms);
    return true;
}

bool method_release(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    uint64_t id;
    const struct mp_field fields[] = {
        {"region", MP_NUMBER, &id, MP_REQUIRED}, {"seq", MP_NUMBER, &request->seq}, {0}};
    bool repeated;
    if (!mp_read_params(params, "release", fields, error) ||
        !reply_if_repeated(request, EFFECT_RELEASE, &repeated, error))
        return false;
    struct hold *hold = repeated ? NULL : hold_find(request->connection->client, id, error);
    if (!hold)
        return repeated;
    client_remember(hold->client, &(struct answer){request->seq, id, .effect = EFFECT_RELEASE});
    hold_release(hold);
    request_reply_empty(request);
    return true;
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
    if (!region || !admission_publish(region, error))
        return false;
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
    const struct connection *connection = request->connection;
    int lifeline;
    struct client *tether = client_new(connection->account, region->catalog, connection->peer.pid,
                                       connection->client, &lifeline, error);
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
    reply_with_lifeline(request, tether, &reply);
    return true;
}

static struct region *find_to_remove(const struct connection *connection, msgpack_object_str arena,
                                     const struct terms *terms, struct mp_error *error)
{
    const struct state *state = connection->account->state;
    const struct catalog *catalog =
        connection->client && !arena.ptr ? connection->client->catalog : NULL;
    char chosen[ARENA_NAME_SIZE];
    if (!catalog &&
        !peer_choose_arena(&connection->peer, state->memory, arena.ptr, arena.size, chosen, error))
        return NULL;
    catalog = catalog ? catalog : catalog_find(state, chosen);
    struct region *region = catalog ? region_find(catalog, terms->name) : NULL;
    if (!region_is_meant(region, terms, error))
        return NULL;
    if (region && region_is_granted(region))
        return region;
    mp_error_set(error, MP_NOT_FOUND, MP_NO_INDEX, "no region is named %s",
                 mp_quote(terms->name).text);
    return NULL;
}

bool method_remove(struct request *request, const msgpack_object *params, struct mp_error *error)
{
    msgpack_object_str text, arena = {0};
    struct terms terms = {.identity = MP_NONE};
    const struct mp_field fields[] = {
        {"name", MP_TEXT, &text, MP_REQUIRED},
        {"identity", MP_NUMBER, &terms.identity},
        {"arena", MP_TEXT, &arena},
        {"seq", MP_NUMBER, &request->seq},
        {0},
    };
    struct client *client = request->connection->client;
    bool repeated;
    if (!mp_read_params(params, "remove", fields, error) ||
        !read_name(text, "region", terms.name, error) ||
        (client && !client_check_standing(client, error)))
        return false;
    terms.has_identity = terms.identity != MP_NONE;
    if (request->seq != MP_NONE && !client)
        return mp_fail(error, MP_INVALID, "\"seq\" needs an \"open\" first");
    if (!reply_if_repeated(request, EFFECT_REMOVE, &repeated, error))
        return false;
    struct region *region =
        repeated ? NULL : find_to_remove(request->connection, arena, &terms, error);
    if (!region)
        return repeated;
    if (client)
        client_remember(client, &(struct answer){request->seq, .effect = EFFECT_REMOVE});
    region_remove_name(region);
    request_reply_empty(request);
    return true;
}
