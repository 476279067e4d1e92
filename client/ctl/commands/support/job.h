/* What every command that works on a file needs: its problem, the options and a daemon. */
#pragma once

#include "client/ctl/base/json.h"
#include "client/ctl/commands/support/arguments.h"
#include "client/ctl/commands/support/largest_dim.h"
#include "client/ctl/formats/input.h"

typedef memplan_connection *connect_fn(const struct arguments *arguments, memplan_error **error);

struct job {
    const struct arguments *arguments;
    struct input input;
    memplan_options *options;
    connect_fn *connect;
    memplan_connection *connection;
    struct largest_dim dim;
};

/* From the options that say how to read a file. */
struct input_settings input_settings_of(const struct arguments *arguments);

/*
 * Reads the first operand; with --dim NAME=max, at the largest value that fits. The job will plan
 * at --socket, or else in a private daemon. It needs job_clear even after a failure.
 */
enum exit_status job_read(struct job *job, const struct arguments *arguments,
                          struct input_settings settings);
/* The same, for another daemon. */
enum exit_status job_read_for(struct job *job, const struct arguments *arguments,
                              struct input_settings settings, connect_fn *connect);
void job_clear(struct job *job);
#define AUTO_JOB __attribute__((cleanup(job_clear))) struct job

/* Unless the job has a connection. */
enum exit_status job_connect(struct job *job);
/* Connects, and plans while a person waits. Sets `plan`, or leaves it NULL and says why. */
enum exit_status job_solve(struct job *job, memplan_plan **plan);
/* The same by solve_lowest, so a capacity that is too small is no failure. */
enum exit_status job_solve_lowest(struct job *job, uint64_t capacity, memplan_plan **plan);
/*
 * As solve_watched, for the lowest peak. A search for a capacity works harder, so that gets a turn
 * if the peak is above `capacity` and the bound is not. The job's options keep no capacity.
 */
memplan_plan *solve_lowest(struct job *job, const memplan_problem *problem, uint64_t capacity,
                           memplan_error **error);

/* What --dim NAME=max came to, if it was given: a line of a summary, or a member of an object. */
void job_print_dims(FILE *stream, const struct job *job);
void job_json_dims(struct json *json, const struct job *job);

/* Says an error about the job's problem, at the line to blame, and returns its exit status. */
enum exit_status job_report_error(const struct job *job, const memplan_error *error);
