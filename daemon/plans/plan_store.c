#include "daemon/plans/plan_store.h"

#include "daemon/base/allocate.h"
#include "daemon/base/observer.h"

#include <utlist.h>

enum {
    MAX_IDLE_PLANS = 1024
};

size_t plan_footprint(const struct stored_plan *plan)
{
    return sizeof *plan + plan->encoded.wire.size;
}

void plan_discard(const struct plans *plans, struct stored_plan *plan)
{
    if (!plan)
        return;
    NOTIFY(plans->observer, plan_ended, plan);
    mp_writer_clear(&plan->encoded.wire);
    free(plan);
}

static void stop_answering(struct plan_store *store, struct stored_plan *plan)
{
    if (plan->answers_params)
        HASH_DELETE(by_params, store->by_params, plan);
    plan->answers_params = false;
}

static void forget_oldest(struct plan_store *store)
{
    struct stored_plan *plan = store->idle;
    DL_DELETE(store->idle, plan); // NOLINT(clang-analyzer-core.NullDereference)
    store->idle_count--;
    stop_answering(store, plan);
    HASH_DELETE(by_id, store->by_id, plan); // NOLINT(clang-analyzer-core.NullDereference)
    store->bytes -= plan_footprint(plan);
    plan_discard(store->plans, plan);
}

static void at_expiry(uv_timer_t *timer)
{
    plan_store_expire(timer->data);
}

static void await_expiry(struct plan_store *store, uint64_t milliseconds)
{
    store->expiry = timer_new(store->plans->loop, store);
    uv_unref((uv_handle_t *)store->expiry);
    uv_timer_start(store->expiry, at_expiry, milliseconds, 0);
}

void plan_store_expire(struct plan_store *store)
{
    uint64_t now = uv_now(store->plans->loop), allowed = store->plans->settings->plan_idle_ms;
    while (store->idle && now - store->idle->idle_since_ms >= allowed)
        forget_oldest(store);
    timer_free(store->expiry);
    store->expiry = NULL;
    if (store->idle)
        await_expiry(store, allowed - (now - store->idle->idle_since_ms));
}

struct stored_plan *plan_ref(struct stored_plan *plan)
{
    if (plan && plan->references++ == 0) {
        DL_DELETE(plan->store->idle, plan);
        plan->store->idle_count--;
    }
    return plan;
}

void plan_unref(struct stored_plan *plan)
{
    if (!plan || --plan->references > 0)
        return;
    struct plan_store *store = plan->store;
    DL_APPEND(store->idle, plan);
    plan->idle_since_ms = uv_now(store->plans->loop);
    if (!store->expiry)
        await_expiry(store, store->plans->settings->plan_idle_ms);
    if (++store->idle_count > MAX_IDLE_PLANS)
        forget_oldest(store);
}

struct stored_plan *plan_store_find(struct plan_store *store, const char *id, size_t length)
{
    struct stored_plan *plan;
    HASH_FIND(by_id, store->by_id, id, length, plan);
    return plan_ref(plan);
}

static struct stored_plan *answer_to(struct plan_store *store, const unsigned char *params_digest)
{
    struct stored_plan *plan;
    HASH_FIND(by_params, store->by_params, params_digest, DIGEST_BYTES, plan);
    return plan;
}

struct stored_plan *plan_store_find_by_params(struct plan_store *store,
                                              const unsigned char *params_digest)
{
    return plan_ref(answer_to(store, params_digest));
}

struct stored_plan *plan_store_adopt(struct plan_store *store, struct stored_plan *fresh)
{
    const char *id = fresh->encoded.id;
    struct stored_plan *same = plan_store_find(store, id, strlen(id));
    if (same) {
        plan_discard(store->plans, fresh);
        return same;
    }
    fresh->store = store;
    fresh->references = 1;
    store->bytes += plan_footprint(fresh);
    HASH_ADD(by_id, store->by_id, encoded.id, strlen(id), fresh);
    return fresh;
}

static bool make_room(struct plan_store *store, const struct stored_plan *fresh,
                      struct mp_error *error)
{
    const struct stored_plan *same;
    HASH_FIND(by_id, store->by_id, fresh->encoded.id, strlen(fresh->encoded.id), same);
    while (!same && !settings_allow(store->plans->settings, store->uid, RESOURCE_PLANS,
                                    store->bytes + plan_footprint(fresh), error)) {
        if (!store->idle)
            return false;
        forget_oldest(store);
    }
    return true;
}

struct stored_plan *plan_store_add(struct plan_store *store, struct stored_plan *fresh,
                                   const unsigned char *params_digest, struct mp_error *error)
{
    if (!make_room(store, fresh, error)) {
        plan_discard(store->plans, fresh);
        return NULL;
    }
    struct verdict verdict = fresh->verdict;
    struct stored_plan *plan = plan_store_adopt(store, fresh);
    if (params_digest && !answer_to(store, params_digest)) {
        stop_answering(store, plan);
        plan->verdict = verdict;
        NOTIFY(store->plans->observer, verdict_changed, plan);
        plan->answers_params = true;
        memcpy(plan->params_digest, params_digest, DIGEST_BYTES);
        HASH_ADD(by_params, store->by_params, params_digest, DIGEST_BYTES, plan);
    }
    return plan;
}
