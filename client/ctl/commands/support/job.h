/* What every command that works on a file needs: its problem, the options and a daemon. */
#pragma once

#include "client/ctl/commands/support/arguments.h"
#include "client/ctl/formats/input.h"

struct job {
    const struct arguments *arguments;
    struct input input;
    memplan_options *options;
    memplan_connection *connection;
};

/* From the options that say how to read a file. */
struct input_settings input_settings_of(const struct arguments *arguments);

/* Reads the first operand. The job needs job_clear even after a failure. */
enum exit_status job_read(struct job *job, const struct arguments *arguments,
                          struct input_settings settings);
void job_clear(struct job *job);
#define AUTO_JOB __attribute__((cleanup(job_clear))) struct job

/* Unless the job has a connection: to --socket, or else to a private daemon. */
enum exit_status job_connect(struct job *job);
/* Connects, and plans while a person waits. Sets `plan`, or leaves it NULL and says why. */
enum exit_status job_solve(struct job *job, memplan_plan **plan);

/* Says an error about the job's problem, at the line to blame, and returns its exit status. */
enum exit_status job_report_error(const struct job *job, const memplan_error *error);
