#include "daemon/methods/once.h"

#include "daemon/methods/plan_reply.h"
#include "daemon/state/hold.h"

#include <inttypes.h>
#include <utlist.h>

void reply_with_answer(struct request *request, const struct answer *answer,
                       const struct region *region)
{
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    if (answer->effect == EFFECT_RESERVE || answer->effect == EFFECT_ATTACH) {
        mp_put_number(mp_key(&result, "region"), answer->hold);
        mp_put_number(mp_key(&result, "base"), answer->base);
        mp_put_number(mp_key(&result, "size"), answer->size);
    }
    if (region)
        mp_put_number(mp_key(&result, "identity"), region_identity(region));
    else if (answer->effect == EFFECT_RESERVE && !answer->published)
        mp_put_number(
            mp_key(&result, "identity"),
            region_identity_by_first_hold(request->connection->client->catalog, answer->hold));
    if (answer->published)
        mp_put_flag(mp_key(&result, "published"), true);
    if (region && answer->effect == EFFECT_ATTACH)
        reply_add_plan(&reply, &result, region->plan, &region->plan->verdict,
                       region->plan->encoded.for_attach);
    request_reply(request, &reply);
}

bool reply_if_repeated(struct request *request, enum effect effect, bool *repeated,
                       struct mp_error *error)
{
    *repeated = false;
    if (request->seq == MP_NONE)
        return true;
    const struct request *other;
    DL_FOREACH (request->connection->requests, other)
        if (other != request && other->seq == request->seq)
            return mp_fail(error, MP_INVALID,
                           "seq %" PRIu64 " belongs to a request that is under way", request->seq);
    const struct client *client = request->connection->client;
    const struct answer *earlier = answers_find(&client->answers, request->seq);
    if (!earlier)
        return true;
    if (earlier->effect != effect)
        return mp_fail(error, MP_INVALID, "seq %" PRIu64 " was used for another method",
                       request->seq);
    bool gave_hold = effect == EFFECT_RESERVE || effect == EFFECT_ATTACH;
    const struct hold *hold = gave_hold ? hold_find(client, earlier->hold, error) : NULL;
    if (effect == EFFECT_ATTACH && !hold)
        return false;
    reply_with_answer(request, earlier, hold ? hold->region : NULL);
    *repeated = true;
    return true;
}
