/* What a caller asks of the planner, and what it gets back. */
#pragma once

#include "proto/pools.h"
#include "proto/problem.h"

#include <stdatomic.h>

/* For another thread to read while the planner works. */
struct planner_progress {
    _Atomic uint64_t peak; /* left alone until there is a plan */
    _Atomic uint64_t bound;
};

struct plan;

/* Is lent each plan that may be the best so far: its offsets, strategy, and at least its peak. */
struct plan_watcher {
    /* `sequence` is NULL except for a graph. */
    void (*see)(struct plan_watcher *self, const struct plan *plan, const uint32_t *sequence);
};

struct planner_options {
    const char *strategy;              /* NULL is "auto" */
    uint64_t capacity;                 /* MP_NONE to minimise the peak */
    uint64_t time_limit_ms;            /* MP_NONE for the default budget of counted work */
    unsigned threads;                  /* at least 1; never changes the result */
    const atomic_bool *stop;           /* NULL, or set by another thread to end the work early */
    struct planner_progress *progress; /* or NULL */
    struct plan_watcher *watcher;      /* or NULL */
    unsigned thrift;                   /* the default budget is halved this many times */
};

struct plan {
    uint64_t *offsets; /* one per buffer; the caller frees it */
    uint64_t peak, bound;
    bool optimal;
    bool repeatable;      /* neither the clock nor `stop` had a say in it */
    const char *strategy; /* static: the one that was asked for, or the winner of "best" */

    /* With pools, `peak` is the sum of their peaks, and `bound` holds for this choice of pools. */
    uint8_t *pools; /* one per buffer, or NULL without pools; the caller frees it */
    uint64_t pool_peaks[MP_MAX_POOLS], pool_traffic[MP_MAX_POOLS];
    uint64_t spill, spill_bound; /* the traffic outside the first pool, and what no plan is below */
};
