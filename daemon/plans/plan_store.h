/* A uid's plans. Those that nothing refers to are forgotten, least recently used first. */
#pragma once

#include "daemon/plans/plan_encoder.h"

struct plan_cache {
    struct stored_plan *by_id, *by_request;
    struct stored_plan *idle;
    size_t idle_count;
};

/* These three return a new reference, or NULL. */
struct stored_plan *plan_cache_find(struct account *account, const char *id, size_t length);
struct stored_plan *plan_cache_find_answer(struct account *account,
                                           const unsigned char *request_digest);
/*
 * Takes over `fresh`, or frees it in favour of the same plan. With a digest (else NULL), that
 * request is answered from the cache from now on.
 */
struct stored_plan *plan_cache_add(struct account *account, struct stored_plan *fresh,
                                   const unsigned char *request_digest, struct mp_error *error);

struct stored_plan *plan_ref(struct stored_plan *plan);
void plan_unref(struct stored_plan *plan);
