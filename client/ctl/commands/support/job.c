#include "client/ctl/commands/support/job.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/support/connect.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/progress.h"
#include "client/ctl/formats/input_read.h"
#include "client/ctl/formats/plan_report.h"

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

enum exit_status job_read_for(struct job *job, const struct arguments *arguments,
                              struct input_settings settings, connect_fn *connect)
{
    *job = (struct job){arguments, .options = planning_options(arguments), .connect = connect};
    if (!job->options)
        return EXIT_ERROR;
    if (!arguments->has_max_dim)
        return input_read(&job->input, arguments->operands[0], settings);
    enum exit_status status = job_connect(job);
    struct dim_goal goal = {arguments->max_dim, arguments->number[OPTION_CAPACITY], job->connection,
                            job->options};
    return status == EXIT_DONE
               ? read_at_largest_dim(&job->input, &job->dim, arguments->operands[0], settings, goal)
               : status;
}

enum exit_status job_read(struct job *job, const struct arguments *arguments,
                          struct input_settings settings)
{
    return job_read_for(job, arguments, settings, connect_for_planning);
}

void job_clear(struct job *job)
{
    memplan_disconnect(job->connection);
    memplan_options_free(job->options);
    input_clear(&job->input);
    largest_dim_clear(&job->dim);
}

enum exit_status job_connect(struct job *job)
{
    AUTO(memplan_error) *error = NULL;
    if (!job->connection)
        job->connection = job->connect(job->arguments, &error);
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

static enum exit_status conclude(struct job *job, const memplan_plan *plan,
                                 const memplan_error *error, bool has_limit)
{
    memplan_code code = memplan_error_code(error);
    if (was_interrupted() && plan && !memplan_plan_is_optimal(plan))
        say("note: interrupted; this is the best plan so far");
    /* There was no plan yet, so Ctrl-C means what it usually does. */
    if (was_interrupted() && code == MEMPLAN_UNDECIDED && !has_limit)
        raise(SIGINT);
    if (code == MEMPLAN_INVALID && refuses_options(job->connection, job->options))
        return EXIT_USAGE;
    note_unused_overlaps(job);
    return plan ? EXIT_DONE : job_report_error(job, error);
}

static void point_to_explain(const struct job *job)
{
    if (job->dim.name)
        say("note: that is at %s, the least that the model takes; memplanctl explain, with that "
            "--dim and --capacity, shows what to change",
            quote(job->dim.setting).text);
    else
        say("note: memplanctl explain, with the same file and --capacity, shows what to change");
}

enum exit_status job_solve(struct job *job, memplan_plan **plan)
{
    *plan = NULL;
    enum exit_status status = job_connect(job);
    if (status != EXIT_DONE)
        return status;
    AUTO(memplan_error) *error = NULL;
    /* By the clock, a second search might miss the fit that the first found. */
    *plan = job->dim.plan
                ? memplan_plan_copy(job->dim.plan)
                : solve_watched(job->connection, job->input.problem, job->options, &error);
    status = conclude(job, *plan, error, must_fit(job->arguments));
    memplan_code code = memplan_error_code(error);
    if ((job->arguments->given & WITH(CAPACITY)) &&
        (code == MEMPLAN_NO_FIT || code == MEMPLAN_UNDECIDED))
        point_to_explain(job);
    return status;
}

memplan_plan *solve_lowest(struct job *job, const memplan_problem *problem, uint64_t capacity,
                           memplan_error **error)
{
    memplan_options_set_capacity(job->options, MEMPLAN_NONE);
    memplan_plan *plan = solve_watched(job->connection, problem, job->options, error);
    if (!plan || was_interrupted() || memplan_plan_peak(plan) <= capacity ||
        memplan_plan_bound(plan) > capacity || memplan_plan_is_optimal(plan))
        return plan;
    memplan_options_set_capacity(job->options, capacity);
    memplan_plan *fit = solve_watched(job->connection, problem, job->options, NULL);
    memplan_options_set_capacity(job->options, MEMPLAN_NONE);
    if (fit)
        memplan_plan_free(plan);
    return fit ? fit : plan;
}

enum exit_status job_solve_lowest(struct job *job, uint64_t capacity, memplan_plan **plan)
{
    if (job->dim.plan && was_interrupted())
        return job_solve(job, plan);
    *plan = NULL;
    enum exit_status status = job_connect(job);
    if (status != EXIT_DONE)
        return status;
    AUTO(memplan_error) *error = NULL;
    *plan = solve_lowest(job, job->input.problem, capacity, &error);
    return conclude(job, *plan, error, false);
}

void job_print_dims(FILE *stream, const struct job *job)
{
    if (!job->dim.name)
        return;
    print_label(stream, "dim");
    print_escaped(stream, job->dim.setting);
    fputs(job->dim.plan ? ", the largest found to fit\n" : ", the least\n", stream);
}

void job_json_dims(struct json *json, const struct job *job)
{
    if (!job->dim.name)
        return;
    json_key(json, "dims");
    yajl_gen_map_open(json->generator);
    json_number(json, job->dim.name, job->dim.value);
    yajl_gen_map_close(json->generator);
}
