#include "daemon/state/answer.h"

#include "daemon/base/allocate.h"
#include "daemon/state/client.h"

#include <inttypes.h>
#include <utlist.h>

void answer_remember(struct client *client, struct answer answer)
{
    struct answers *answers = &client->answers;
    if (answer.seq == MP_NONE)
        return;
    ledger_answer(client, &answer);
    if (!answers->ring)
        answers->ring = must_allocate(MP_MAX_IN_FLIGHT * sizeof answer);
    answers->ring[answers->count++ % MP_MAX_IN_FLIGHT] = answer;
    if (answer.seq > answers->highest_seq)
        answers->highest_seq = answer.seq;
}

static const struct answer *recall(const struct answers *answers, uint64_t seq)
{
    if (seq > answers->highest_seq)
        return NULL;
    for (size_t i = 0; i < answers->count && i < MP_MAX_IN_FLIGHT; i++)
        if (answers->ring[i].seq == seq)
            return &answers->ring[i];
    return NULL;
}

/* `plan` is for the answer to `attach`, and otherwise NULL. */
static void send_answer(struct request *request, const struct answer *answer,
                        struct stored_plan *plan)
{
    struct reply reply;
    struct mp_map result = request_result(request, &reply);
    if (answer->effect == EFFECT_RESERVE || answer->effect == EFFECT_ATTACH) {
        mp_put_number(mp_key(&result, "region"), answer->hold);
        mp_put_number(mp_key(&result, "base"), answer->base);
        mp_put_number(mp_key(&result, "size"), answer->size);
    }
    if (answer->published)
        mp_put_flag(mp_key(&result, "published"), true);
    if (plan)
        reply_add_plan(&reply, &result, plan, &plan->verdict, plan->for_attach);
    request_reply(request, &reply);
}

bool answer_if_repeated(struct request *request, enum effect effect, bool *repeated,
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
    const struct answer *earlier = recall(&client->answers, request->seq);
    if (!earlier)
        return true;
    if (earlier->effect != effect)
        return mp_fail(error, MP_INVALID, "seq %" PRIu64 " was used for another method",
                       request->seq);
    const struct hold *hold =
        effect == EFFECT_ATTACH ? hold_find(client, earlier->hold, error) : NULL;
    if (effect == EFFECT_ATTACH && !hold)
        return false;
    send_answer(request, earlier, hold ? hold->region->plan : NULL);
    *repeated = true;
    return true;
}

void answer_with_hold(struct request *request, enum effect effect, struct hold *hold)
{
    const struct region *region = hold->region;
    struct answer answer = {request->seq, hold->id, region->base,
                            region->size, effect,   region->state == REGION_PUBLISHED};
    hold_confirm(hold);
    answer_remember(hold->client, answer);
    send_answer(request, &answer, effect == EFFECT_ATTACH ? region->plan : NULL);
}

void answer_release(struct request *request, struct hold *hold)
{
    struct answer answer = {request->seq, hold->id, .effect = EFFECT_RELEASE};
    answer_remember(hold->client, answer);
    hold_release(hold);
    send_answer(request, &answer, NULL);
}
