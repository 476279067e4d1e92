/* The planner core: pure functions from a checked problem (mp_problem_check) to a plan. */
#pragma once

#include "proto/problem.h"

#include <stdatomic.h>

/* For another thread to read while the planner works. */
struct planner_progress {
    _Atomic uint64_t peak; /* left alone until there is a plan */
    _Atomic uint64_t bound;
};

struct planner_options {
    const char *strategy;              /* NULL is "auto" */
    uint64_t capacity;                 /* MP_NONE to minimise the peak */
    uint64_t time_limit_ms;            /* MP_NONE for the default budget of counted work */
    unsigned threads;                  /* at least 1; never changes the result */
    const atomic_bool *stop;           /* NULL, or set by another thread to end the work early */
    struct planner_progress *progress; /* or NULL */
};

struct plan {
    uint64_t *offsets; /* one per buffer; the caller frees it */
    uint64_t peak, bound;
    bool optimal;
    bool repeatable;      /* neither the clock nor `stop` had a say in it */
    const char *strategy; /* static: the one that was asked for, or the winner of "best" */
};

/* The strategies' names in turn, then NULL. */
const char *planner_strategy_name(size_t index);
/* Gives the static name of a strategy, or of the default for NULL. Fails on an unknown one. */
bool planner_find_strategy(const char *name, const char **known, struct mp_error *error);

/*
 * Fails with MP_INVALID (an unknown strategy; pins that are unaligned or collide), MP_NO_FIT
 * (proved to exceed the capacity), MP_UNDECIDED (no fit found, or stopped before any plan) or
 * MP_NO_MEMORY.
 */
bool planner_plan(const struct mp_problem *problem, const struct planner_options *options,
                  struct plan *plan, struct mp_error *error);

/* A lower bound on the peak of every plan, found without search. */
bool planner_bound(const struct mp_problem *problem, uint64_t *bound, struct mp_error *error);
