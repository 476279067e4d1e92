/* The complete search: finds a plan within a target peak, or proves that there is none. */
#pragma once

#include "daemon/planner/search/blocks.h"

struct search;

enum search_outcome {
    SEARCH_PAUSED, /* it goes on with the next search_run */
    SEARCH_FOUND,
    SEARCH_EXHAUSTED,
};

/* NULL when out of memory. */
struct search *search_new(const struct blocks *blocks, uint64_t seed);
void search_free(struct search *search);

/* Starts afresh, keeping only the weights. The target is at least the problem's bound. */
void search_aim(struct search *search, uint64_t target);
/* Runs until search_work reaches `until`. Takes over parts of `planning->best` that fit. */
enum search_outcome search_run(struct search *search, uint64_t until);

uint64_t search_work(const struct search *search);
/* Restarts since the search was aimed or last finished an independent part. */
uint64_t search_restarts(const struct search *search);
/* After SEARCH_FOUND: an offset per buffer. */
const uint64_t *search_offsets(const struct search *search);
