#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/connect.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/plan_report.h"

/* A cache line, since these bytes get used. */
enum {
    DEFAULT_ALIGNMENT = 64
};

static bool print_region_json(const char *name, const memplan_region *region, const struct job *job)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    json_text(&json, "name", name);
    json_number(&json, "size", memplan_region_size(region));
    job_json_dims(&json, job);
    json_plan(&json, memplan_region_plan(region), &job->input.elements);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static void print_region(const char *name, const memplan_region *region, const struct job *job)
{
    print_label(stdout, "region");
    print_escaped(stdout, name);
    putchar('\n');
    print_label(stdout, "reserved");
    puts(format_bytes(memplan_region_size(region)).text);
    job_print_dims(stdout, job);
    print_plan_summary(stdout, memplan_region_plan(region), &job->input.elements);
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *name = arguments->text[OPTION_NAME];
    struct input_settings settings = input_settings_of(arguments);
    settings.default_alignment = DEFAULT_ALIGNMENT;
    AUTO_JOB job;
    enum exit_status status = job_read_for(&job, arguments, settings, connect_shared);
    if (status != EXIT_DONE)
        return status;
    memplan_options_set_keep(job.options, true);
    memplan_options_set_zero(job.options, true);

    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan = NULL;
    status = job_solve(&job, &plan);
    if (!plan)
        return status;
    AUTO(memplan_region) *region = memplan_reserve(job.connection, plan, name, job.options, &error);
    if (!region)
        return job_report_error(&job, error);
    if (arguments->given & WITH(JSON))
        return print_region_json(name, region, &job) ? EXIT_DONE : EXIT_ERROR;
    print_region(name, region, &job);
    return EXIT_DONE;
}

const struct command reserve_command = {
    .name = "reserve",
    .operands = {"FILE"},
    .summary = "Plan a file and keep its bytes in shared memory, under a name",
    .details = "FILE is any file that plan takes, or - for stdin. The region starts as zeros,\n"
               "and lasts until memplanctl remove. Without --align, a buffer that has neither an\n"
               "alignment nor an offset of its own is aligned to 64 bytes.",
    .options = PLANNING_OPTIONS | WITH(NAME) | WITH(ARENA) | WITH(WAIT) | WITH(JSON),
    .required_options = WITH(NAME),
    .finds_max_dim = true,
    .run = run,
};
