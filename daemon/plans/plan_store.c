#include "daemon/plans/plan_store.h"

#include "daemon/state/account.h"

#include <utlist.h>

enum {
    MAX_IDLE_PLANS = 1024
};

static size_t footprint(const struct stored_plan *plan)
{
    return sizeof *plan + plan->encoded.size;
}

static void stop_answering(struct plan_cache *cache, struct stored_plan *plan)
{
    if (plan->answers_request)
        HASH_DELETE(by_request, cache->by_request, plan);
    plan->answers_request = false;
}

static void forget_oldest(struct account *account)
{
    struct plan_cache *cache = &account->plans;
    struct stored_plan *plan = cache->idle;
    DL_DELETE(cache->idle, plan);
    cache->idle_count--;
    stop_answering(cache, plan);
    HASH_DELETE(by_id, cache->by_id, plan);
    account_refund(account, RESOURCE_PLANS, footprint(plan));
    archive_discard(account->daemon, plan);
}

struct stored_plan *plan_ref(struct stored_plan *plan)
{
    if (plan && plan->references++ == 0) {
        DL_DELETE(plan->account->plans.idle, plan);
        plan->account->plans.idle_count--;
    }
    return plan;
}

void plan_unref(struct stored_plan *plan)
{
    if (!plan || --plan->references > 0)
        return;
    struct plan_cache *cache = &plan->account->plans;
    DL_APPEND(cache->idle, plan);
    if (++cache->idle_count > MAX_IDLE_PLANS)
        forget_oldest(plan->account);
}

struct stored_plan *plan_cache_find(struct account *account, const char *id, size_t length)
{
    struct stored_plan *plan;
    HASH_FIND(by_id, account->plans.by_id, id, length, plan);
    return plan_ref(plan);
}

static struct stored_plan *answer_to(struct plan_cache *cache, const unsigned char *request_digest)
{
    struct stored_plan *plan;
    HASH_FIND(by_request, cache->by_request, request_digest, DIGEST_BYTES, plan);
    return plan;
}

struct stored_plan *plan_cache_find_answer(struct account *account,
                                           const unsigned char *request_digest)
{
    return plan_ref(answer_to(&account->plans, request_digest));
}

static struct stored_plan *insert(struct account *account, struct stored_plan *plan,
                                  struct mp_error *error)
{
    while (account->plans.idle && !account_has_room(account, RESOURCE_PLANS, footprint(plan)))
        forget_oldest(account);
    if (!account_charge(account, RESOURCE_PLANS, footprint(plan), error)) {
        archive_discard(account->daemon, plan);
        return NULL;
    }
    plan->account = account;
    plan->references = 1;
    HASH_ADD(by_id, account->plans.by_id, id, strlen(plan->id), plan);
    return plan;
}

struct stored_plan *plan_cache_add(struct account *account, struct stored_plan *fresh,
                                   const unsigned char *request_digest, struct mp_error *error)
{
    struct verdict verdict = fresh->verdict;
    struct stored_plan *plan = plan_cache_find(account, fresh->id, strlen(fresh->id));
    if (plan)
        archive_discard(account->daemon, fresh);
    else
        plan = insert(account, fresh, error);

    struct plan_cache *cache = &account->plans;
    if (plan && request_digest && !answer_to(cache, request_digest)) {
        stop_answering(cache, plan);
        plan->verdict = verdict;
        plan->answers_request = true;
        memcpy(plan->request_digest, request_digest, DIGEST_BYTES);
        HASH_ADD(by_request, cache->by_request, request_digest, DIGEST_BYTES, plan);
    }
    return plan;
}
