/* The strategies side by side on one problem, for both report and compare. */
#pragma once

#include "client/ctl/job.h"

/* --strategy and --capacity would make the strategies' peaks mean something else. */
#define COMPARISON_OPTIONS (PLANNING_OPTIONS & ~(WITH(STRATEGY) | WITH(CAPACITY)))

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

/* As job_read, but a model's own offsets are read too, unless --ignore-offsets is given. */
enum exit_status read_with_offsets(struct job *job, const struct arguments *arguments);
bool is_placed(const struct input *input);

/*
 * For an input that is placed: takes the offsets out of the problem, finds its bound, and enters
 * them as the strategy "file" if they are valid.
 */
enum exit_status enter_placement(struct comparison *comparison, struct job *job);
/* Enters a plan of the job's problem, so that its strategy need not run again. */
void enter_plan(struct comparison *comparison, const memplan_plan *plan);
/*
 * Runs the strategies that are not entered yet. Ctrl-C ends the one that runs and skips the rest.
 */
enum exit_status compare_strategies(struct comparison *comparison, struct job *job,
                                    bool with_classic);

/* MEMPLAN_NONE without a plan. */
uint64_t fragmentation_of(const struct comparison *comparison, const struct attempt *attempt);
/* Such as "optimal" or "not run"; "" if there is nothing to say. */
const char *remark_on(const struct comparison *comparison, const struct attempt *attempt);
