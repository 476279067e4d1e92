#include "client/ctl/commands/support/job.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/support/connect.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/progress.h"
#include "client/ctl/formats/input_read.h"

#include <signal.h>
#include <string.h>

struct input_settings input_settings_of(const struct arguments *arguments)
{
    return (struct input_settings){.alignment = arguments->number[OPTION_ALIGN],
                                   .order = (memplan_order)arguments->number[OPTION_ORDER],
                                   .overrides_order = arguments->given & WITH(ORDER),
                                   .ignores_offsets = arguments->given & WITH(IGNORE_OFFSETS),
                                   .pools = arguments->pools,
                                   .kinds = arguments->kinds,
                                   .in_place = arguments->given & WITH(IN_PLACE),
                                   .overlaps = arguments->given & WITH(OVERLAP),
                                   .dims = arguments->dims,
                                   .dim_count = arguments->dim_count,
                                   .fuses_qdq = arguments->given & WITH(FUSE_QDQ),
                                   .signature = arguments->text[OPTION_SIGNATURE],
                                   .device = arguments->text[OPTION_DEVICE]};
}

/* NULL, with a message, if out of memory. */
static memplan_options *planning_options(const struct arguments *arguments)
{
    memplan_options *options = memplan_options_new();
    if (!options) {
        say("out of memory");
        return NULL;
    }
    if (arguments->given & WITH(STRATEGY))
        memplan_options_set_strategy(options, arguments->text[OPTION_STRATEGY]);
    if (arguments->given & WITH(CAPACITY))
        memplan_options_set_capacity(options, arguments->number[OPTION_CAPACITY]);
    if (arguments->given & WITH(TIME_LIMIT))
        memplan_options_set_time_limit(options, arguments->number[OPTION_TIME_LIMIT]);
    if (arguments->given & WITH(THREADS))
        memplan_options_set_threads(options, (unsigned)arguments->number[OPTION_THREADS]);
    memplan_options_set_wait(options, arguments->number[OPTION_WAIT]);
    return options;
}

enum exit_status job_read(struct job *job, const struct arguments *arguments,
                          struct input_settings settings)
{
    *job = (struct job){arguments, .options = planning_options(arguments)};
    return job->options ? input_read(&job->input, arguments->operands[0], settings) : EXIT_ERROR;
}

void job_clear(struct job *job)
{
    memplan_disconnect(job->connection);
    memplan_options_free(job->options);
    input_clear(&job->input);
}

enum exit_status job_connect(struct job *job)
{
    AUTO(memplan_error) *error = NULL;
    if (!job->connection)
        job->connection = connect_for_planning(job->arguments, &error);
    return job->connection ? EXIT_DONE : report_error(error);
}

enum exit_status job_report_error(const struct job *job, const memplan_error *error)
{
    input_blame(&job->input, error);
    return exit_status_of(error);
}

/* Only the daemon knows its strategies. What it refuses with no buffers is not the file's fault. */
static bool refuses_options(memplan_connection *connection, const memplan_options *options)
{
    AUTO(memplan_error) *error = NULL;
    memplan_problem *empty = memplan_problem_new();
    memplan_plan_free(memplan_solve(connection, empty, options, &error));
    bool refused = empty && memplan_error_code(error) == MEMPLAN_INVALID;
    memplan_problem_free(empty);
    if (refused)
        say("%s", memplan_error_message(error));
    return refused;
}

static bool must_fit(const struct arguments *arguments)
{
    const struct pool_list *pools = &arguments->pools;
    if (pools->count > 0)
        return pools->items[pools->count - 1].capacity != MEMPLAN_NONE;
    return arguments->given & WITH(CAPACITY);
}

static void note_unused_overlaps(const struct job *job)
{
    const char *strategy = job->arguments->text[OPTION_STRATEGY];
    if (job->input.permits_overlaps && strategy && strcmp(strategy, "auto") != 0)
        say("note: only the strategy auto uses overlaps; leave --strategy out to gain from them");
}

enum exit_status job_solve(struct job *job, memplan_plan **plan)
{
    *plan = NULL;
    enum exit_status status = job_connect(job);
    if (status != EXIT_DONE)
        return status;
    AUTO(memplan_error) *error = NULL;
    *plan = solve_watched(job->connection, job->input.problem, job->options, &error);
    memplan_code code = memplan_error_code(error);
    if (was_interrupted() && *plan && !memplan_plan_is_optimal(*plan))
        say("note: interrupted; this is the best plan so far");
    /* There was no plan yet, so Ctrl-C means what it usually does. */
    if (was_interrupted() && code == MEMPLAN_UNDECIDED && !must_fit(job->arguments))
        raise(SIGINT);
    if (code == MEMPLAN_INVALID && refuses_options(job->connection, job->options))
        return EXIT_USAGE;
    note_unused_overlaps(job);
    return *plan ? EXIT_DONE : job_report_error(job, error);
}
