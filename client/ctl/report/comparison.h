/* The strategies side by side on one problem, for both report and compare. */
#pragma once

#include <memplan.h>

enum {
    STRATEGY_COUNT = 9
};

enum outcome {
    OUTCOME_NOT_RUN,
    OUTCOME_FINISHED,
    OUTCOME_INTERRUPTED,
    OUTCOME_TOO_LARGE,
};

struct attempt {
    const char *strategy;
    enum outcome outcome;
    uint64_t peak;         /* MEMPLAN_NONE without a plan */
    uint64_t microseconds; /* MEMPLAN_NONE unless timed */
};

struct comparison {
    struct attempt attempts[STRATEGY_COUNT + 1]; /* one more for the file's own offsets */
    size_t count;
    uint64_t bound; /* the highest that any of them proved */
    bool has_bound;
};

/* MEMPLAN_NONE without a plan. */
uint64_t fragmentation_of(const struct comparison *comparison, const struct attempt *attempt);
/* Such as "optimal" or "not run"; "" if there is nothing to say. */
const char *remark_on(const struct comparison *comparison, const struct attempt *attempt);
