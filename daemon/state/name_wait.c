#include "daemon/state/name_wait.h"

#include "daemon/state/awaited_name.h"
#include "daemon/state/queue.h"

#include <utlist.h>

static struct region *region_named_by(const struct claim *claim)
{
    return region_find(claim->client->catalog, claim->terms.name);
}

static bool must_wait(const struct claim *claim)
{
    const struct region *region = region_named_by(claim);
    struct mp_error ignored;
    if (!region_is_meant(region, &claim->terms, &ignored))
        return false;
    return region ? !region_is_visible(region) : !claim->plan;
}

/* A holder that waits for a queued region lends it its right to pass, or all three would stall. */
static void lend_right_to_pass(const struct claim *claim)
{
    struct region *region = region_named_by(claim);
    if (region && region->state == REGION_WAITING && !region->is_awaited &&
        claim->client->held_count > 0)
        region->is_awaited = region->catalog->state->line_changed = true;
}

static bool may_share(const struct claim *claim, const struct region *region,
                      struct mp_error *error)
{
    if (!claim->plan)
        return true;
    bool is_published = region->state == REGION_PUBLISHED;
    return (is_published && strcmp(region->plan->encoded.id, claim->plan->encoded.id) == 0) ||
           mp_fail(error, MP_EXISTS, "the region named %s %s; remove it, or choose another name",
                   mp_quote(region->name).text,
                   is_published ? "has a different plan" : "is not a published one");
}

static void go_on(struct claim *claim)
{
    struct region *region = region_named_by(claim);
    if (!region && claim->plan) {
        queue_enter(claim);
        return;
    }
    struct mp_error error;
    if (region_is_meant(region, &claim->terms, &error) && may_share(claim, region, &error))
        claim->hold = hold_take(claim->client, region, &error);
    if (claim->hold)
        claim_succeed(claim);
    else
        claim_fail(claim, &error);
}

static void explain(const struct claim *claim, struct mp_error *error)
{
    struct mp_quoted name = mp_quote(claim->terms.name);
    bool waited = claim->terms.wait_ms > 0;
    if (claim->plan)
        mp_error_set(error, MP_TIMEOUT, MP_NO_INDEX, "another client is still filling %s",
                     name.text);
    else
        mp_error_set(error, waited ? MP_TIMEOUT : MP_NOT_FOUND, MP_NO_INDEX,
                     "%sno region is named %s", waited ? "the wait has ended: " : "", name.text);
}

static void leave(struct claim *claim)
{
    DL_DELETE(claim->awaited->claims, claim); // NOLINT(clang-analyzer-core.NullDereference)
    if (!claim->awaited->claims)
        awaited_name_free(claim->awaited);
    claim->awaited = NULL;
}

void name_wait_enter(struct claim *claim)
{
    static const struct stage awaiting_name = {leave, explain};
    if (!must_wait(claim)) {
        go_on(claim);
    } else if (claim->terms.wait_ms == 0) {
        struct mp_error error;
        explain(claim, &error);
        claim_fail(claim, &error);
    } else {
        claim_enter(claim, &awaiting_name);
        claim->awaited = awaited_name_of(claim->client->catalog, claim->terms.name);
        DL_APPEND(claim->awaited->claims, claim);
        claim_start_clock(claim);
        lend_right_to_pass(claim);
    }
}

void name_waits_advance(struct state *state)
{
    while (state->stirred_names) {
        struct claim *claims = state->stirred_names->claims, *claim, *following;
        awaited_name_calm(state->stirred_names);
        DL_FOREACH_SAFE (claims, claim, following) {
            if (must_wait(claim))
                lend_right_to_pass(claim);
            else
                go_on(claim);
        }
    }
}
