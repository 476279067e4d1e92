/* Runs the strategies on one problem, to fill in a comparison. */
#pragma once

#include "client/ctl/commands/support/job.h"
#include "client/ctl/report/comparison.h"

/* --strategy and --capacity would make the strategies' peaks mean something else. */
#define COMPARISON_OPTIONS (PLANNING_OPTIONS & ~(WITH(STRATEGY) | WITH(CAPACITY)))

/* As job_read, but a model's own offsets are read too, unless --ignore-offsets is given. */
enum exit_status read_with_offsets(struct job *job, const struct arguments *arguments);
bool is_placed(const struct input *input);

/*
 * For an input that is placed: fails if the problem is bad, but not if only its offsets are. If
 * they are valid, sets `valid_peak` unless that is NULL.
 */
enum exit_status check_placement(struct job *job, uint64_t *valid_peak);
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
