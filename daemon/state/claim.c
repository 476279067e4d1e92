#include "daemon/state/claim.h"

#include "daemon/base/allocate.h"
#include "daemon/state/awaited_name.h"

#include <utlist.h>

struct claim *claim_new(struct client *client, struct stored_plan *plan, const struct terms *terms,
                        uint64_t seq, claim_callback *done, void *context)
{
    struct claim *claim = must_allocate(sizeof *claim);
    *claim = (struct claim){client, plan_ref(plan), *terms, seq, done, context};
    DL_APPEND2(client->claims, claim, earlier, later);
    return claim;
}

static bool is_waiting(const struct claim *claim)
{
    return claim->stage && claim->stage->explain_timeout;
}

void claim_enter(struct claim *claim, const struct stage *stage)
{
    claim->client->waiting -= is_waiting(claim);
    if (claim->stage)
        claim->stage->leave(claim);
    claim->stage = stage;
    claim->client->waiting += is_waiting(claim);
}

void claim_free(struct claim *claim)
{
    claim_enter(claim, NULL);
    DL_DELETE2(claim->client->claims, claim, earlier, later);
    if (claim->hold && !claim->hold->confirmed)
        hold_release(claim->hold);
    timer_free(claim->deadline);
    plan_unref(claim->plan);
    free(claim);
}

void claim_fail(struct claim *claim, const struct mp_error *error)
{
    claim_callback *done = claim->done;
    void *context = claim->context;
    claim_free(claim);
    done(context, NULL, NULL, error);
}

/* A client's first region lets its other claims pass those who are blocked. */
static void stir_others(const struct client *client)
{
    for (const struct claim *other = client->claims; other; other = other->later) {
        client->account->state->line_changed |= other->is_in_line;
        awaited_name_stir(other->awaited);
    }
}

void claim_succeed(struct claim *claim)
{
    const struct region *region = claim->hold->region;
    struct answer answer = {claim->seq,
                            claim->hold->id,
                            region->base,
                            region->size,
                            claim->plan ? EFFECT_RESERVE : EFFECT_ATTACH,
                            region->state == REGION_PUBLISHED};
    claim_enter(claim, NULL);
    hold_confirm(claim->hold);
    if (claim->client->held_count == 1)
        stir_others(claim->client);
    client_remember(claim->client, &answer);
    claim->done(claim->context, &answer, region, NULL);
    claim_free(claim);
}

void claim_hurry(struct claim *claim)
{
    if (!is_waiting(claim))
        return;
    struct mp_error error;
    claim->stage->explain_timeout(claim, &error);
    claim_fail(claim, &error);
}

static void at_deadline(uv_timer_t *deadline)
{
    claim_hurry(deadline->data);
}

void claim_start_clock(struct claim *claim)
{
    if (claim->deadline || claim->terms.wait_ms == 0)
        return;
    claim->deadline = timer_new(claim->client->account->state->loop, claim);
    timer_start_deadline(claim->deadline, at_deadline, claim->terms.wait_ms);
}
