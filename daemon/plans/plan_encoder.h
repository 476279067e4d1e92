/* A verified plan as the daemon keeps it: already encoded, so that replies cost the loop nothing.
 */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "daemon/planner/planner.h"
#include "proto/writer.h"

#include <uthash.h>

enum {
    DIGEST_BYTES = (MP_KEY_SIZE - 1) / 2
};

/* What one request learnt about a plan. Another may find the same offsets and know less. */
struct verdict {
    uint64_t bound;
    bool optimal;
    char strategy[32];
};

struct stored_plan {
    char id[MP_KEY_SIZE];
    uint64_t peak, buffer_count;
    uint64_t alignment; /* that a region's base must have */
    bool is_graph;
    uint64_t op_count;
    struct verdict verdict;

    /* Keys and values of a map: first those of a `plan` reply, then the rest of an `attach` reply.
     */
    struct mp_writer encoded;
    struct excerpt {
        size_t size;
        unsigned keys;
    } for_plan, for_attach;

    /* The ledger's. */
    struct archived {
        bool present;
        uint64_t at, check;
    } archived;
    uint64_t ledger_id, ledger_generation;

    /* The cache's. */
    struct account *account;
    size_t references;
    bool answers_request;
    unsigned char request_digest[DIGEST_BYTES];
    UT_hash_handle by_id, by_request;
    struct stored_plan *prev, *next;
};

/* Both take time in proportion to the problem, so not for the loop. */
struct stored_plan *stored_plan_new(const struct mp_problem *problem, const struct plan *plan,
                                    struct mp_error *error);
struct stored_plan *stored_graph_plan_new(const struct graph *graph, const uint32_t *sequence,
                                          const struct plan *plan, struct mp_error *error);
/* Refuses, before a long search, a graph whose plan would be too large even with all offsets 0. */
bool stored_graph_plan_may_fit(const struct graph *graph, struct mp_error *error);
void stored_plan_free(struct stored_plan *stored);
/* Writes the keys that precede an excerpt. */
void stored_plan_put_summary(struct mp_map *result, const struct stored_plan *stored,
                             const struct verdict *verdict);
