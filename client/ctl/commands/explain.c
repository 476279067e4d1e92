#include "client/ctl/explain/explain.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/interrupt.h"
#include "client/ctl/commands/support/levers.h"
#include "client/ctl/commands/support/strategies.h"
#include "client/ctl/explain/explanation_json.h"
#include "client/ctl/explain/explanation_text.h"

static bool print_json(const struct job *job, const struct explanation *explanation,
                       const struct picture *picture)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    job_json_dims(&json, job);
    bool complete = json_explanation(&json, explanation, picture);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return complete;
}

static enum exit_status explain(struct job *job, const memplan_plan *plan, uint64_t capacity)
{
    __attribute__((cleanup(picture_clear))) struct picture picture = {0};
    AUTO_EXPLANATION explanation = {0};
    if (!picture_build(&picture, &job->input, plan) || !picture_measure(&picture))
        return EXIT_ERROR;
    picture.bound = memplan_plan_bound(plan);
    if (!explain_picture(&explanation, &picture, &job->input, capacity))
        return EXIT_ERROR;
    enum exit_status status = try_levers(&explanation, job);
    if (status != EXIT_DONE)
        return status;
    if (was_interrupted() && explanation.lever_count > 0)
        say("note: interrupted; the remaining options were not tried");
    if (job->arguments->given & WITH(JSON))
        return print_json(job, &explanation, &picture) ? EXIT_DONE : EXIT_ERROR;
    job_print_dims(stdout, job);
    return print_explanation(&explanation, &picture) ? EXIT_DONE : EXIT_ERROR;
}

static enum exit_status run(const struct arguments *arguments)
{
    AUTO_JOB job;
    enum exit_status status = read_with_offsets(&job, arguments);
    if (status != EXIT_DONE)
        return status;
    uint64_t capacity =
        arguments->given & WITH(CAPACITY) ? arguments->number[OPTION_CAPACITY] : MEMPLAN_NONE;
    AUTO(memplan_plan) *plan = NULL;
    status = job_solve_lowest(&job, capacity, &plan);
    /* A value that was chosen to fit has no step over the capacity, and the fullest limit it. */
    return plan ? explain(&job, plan, job.dim.plan ? MEMPLAN_NONE : capacity) : status;
}

const struct command explain_command = {
    .name = "explain",
    .operands = {"FILE"},
    .summary = "Say why the peak is what it is, and what would lower it",
    .details = "FILE is as for plan. Lists the steps with the most bytes live, or with more than\n"
               "--capacity, and a few buffers that have to shrink or move. Then plans again with\n"
               "each option that applies, such as --order best and --in-place, and gives its\n"
               "peak and what it needs of the runtime.\n\n"
               "The exit status is 0 even if the problem does not fit. Ctrl-C skips the options\n"
               "that have not been tried yet.",
    .options = PLANNING_OPTIONS | WITH(JSON),
    .finds_max_dim = true,
    .run = run,
};
