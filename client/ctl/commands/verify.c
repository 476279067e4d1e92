#include "client/ctl/base/cleanup.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/plan_report.h"

/* `plan` is NULL for an invalid placement. */
static bool print_verdict_json(const memplan_plan *plan, const memplan_error *error)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    json_flag(&json, "valid", plan != NULL);
    if (plan)
        json_plan(&json, plan);
    else
        json_text(&json, "message", memplan_error_message(error));
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    struct input_settings settings = {.alignment = arguments->number[OPTION_ALIGN],
                                      .needs_offsets = true};
    AUTO_JOB job;
    enum exit_status status = job_read(&job, arguments, settings);
    if (status == EXIT_DONE)
        status = job_connect(&job);
    if (status != EXIT_DONE)
        return status;

    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan =
        memplan_verify(job.connection, job.input.problem, job.options, &error);
    status = plan ? EXIT_DONE : job_report_error(&job, error);
    if (status != EXIT_ERROR && (arguments->given & WITH(JSON)))
        return print_verdict_json(plan, error) ? status : EXIT_ERROR;
    if (plan) {
        print_label(stdout, "placement");
        puts("valid");
        print_plan_summary(stdout, plan);
    }
    return status;
}

const struct command verify_command = {
    .name = "verify",
    .operands = {"FILE"},
    .summary = "Check a placement made by anyone",
    .details = "FILE is a CSV as for plan, or - for stdin, with an offset in every row. If two\n"
               "buffers share bytes at some step, an offset is not aligned or the peak is above\n"
               "the capacity, this says where, and the exit status is 3. FILE may also be a\n"
               "TFLite model with an offline plan.\n\n"
               "Without --socket, a private daemon does the work.",
    .options = WITH(CAPACITY) | WITH(ALIGN) | WITH(JSON),
    .run = run,
};
