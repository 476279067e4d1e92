#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/number.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/plan_report.h"

#include <inttypes.h>

struct scratch {
    uint64_t size, alignment, steps[2];
};

static bool read_scratch(struct scratch *scratch, const struct arguments *arguments)
{
    const char *text = arguments->text[OPTION_STEPS], *at = text;
    scratch->size = arguments->number[OPTION_SIZE];
    scratch->alignment = arguments->given & WITH(ALIGN) ? arguments->number[OPTION_ALIGN] : 1;
    return (scan_digits(&at, &scratch->steps[0]) && *at++ == ',' &&
            scan_digits(&at, &scratch->steps[1]) && *at == '\0') ||
           fail("--steps: %s is not two steps such as 3,12", quote(text).text);
}

static bool print_overlay_json(uint64_t offset, uint64_t size, uint64_t peak)
{
    struct json json;
    if (!json_begin(&json, stdout))
        return false;
    yajl_gen_map_open(json.generator);
    json_number(&json, "offset", offset);
    json_number(&json, "size", size);
    json_number(&json, "peak", peak);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static enum exit_status present(const memplan_plan *plan, const struct scratch *scratch, bool json)
{
    uint64_t peak = memplan_plan_peak(plan);
    uint64_t offset = memplan_plan_overlay(plan, scratch->size, scratch->alignment,
                                           scratch->steps[0], scratch->steps[1]);
    if (json && !print_overlay_json(offset, scratch->size, peak))
        return EXIT_ERROR;
    if (offset == MEMPLAN_NONE) {
        say("no room for %s at steps %" PRIu64 " and %" PRIu64
            " within the peak of %s; add the scratch to the file as %s",
            format_bytes(scratch->size).text, scratch->steps[0], scratch->steps[1],
            format_bytes(peak).text,
            memplan_plan_is_graph(plan) ? "workspaces" : "a buffer with a gap");
        return EXIT_REFUTED;
    }
    if (!json)
        printf("%" PRIu64 "\n", offset);
    return EXIT_DONE;
}

static enum exit_status run(const struct arguments *arguments)
{
    struct scratch scratch;
    if (!read_scratch(&scratch, arguments))
        return EXIT_USAGE;
    struct input_settings settings = input_settings_of(arguments);
    settings.alignment = 0; /* --align is for the scratch alone */
    AUTO_JOB job;
    enum exit_status status = job_read(&job, arguments, settings);
    if (status != EXIT_DONE)
        return status;
    if (runs_at_once(&job.input)) {
        say_at(job.input.name, 0,
               "its ops may run at once, so steps do not tell what is live; give the op a "
               "workspace, or use --order listed");
        return EXIT_ERROR;
    }

    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_plan) *plan = NULL;
    if (job.input.is_graph || job.input.pin_count < job.input.count) {
        status = job_solve(&job, &plan);
    } else if ((status = job_connect(&job)) == EXIT_DONE) {
        plan = memplan_verify(job.connection, job.input.problem, job.options, &error);
        status = plan ? EXIT_DONE : job_report_error(&job, error);
    }
    return plan ? present(plan, &scratch, arguments->given & WITH(JSON)) : status;
}

const struct command overlay_command = {
    .name = "overlay",
    .operands = {"FILE"},
    .summary = "Find room in a plan for scratch that is needed at two steps",
    .details = "Prints the lowest offset at which the scratch ends within the peak and is clear\n"
               "of every buffer live at step A or B. If there is none, the exit status is 3.\n\n"
               "FILE is as for plan, or - for stdin. If every row has an offset, those are\n"
               "the plan; otherwise the file is planned first. --align is for the scratch alone.",
    .options = WITH(SIZE) | WITH(STEPS) | WITH(ALIGN) | WITH(ORDER) | WITH(EXTERNAL) |
               WITH(PERSISTENT) | IMPORT_OPTIONS | WITH(JSON),
    .required_options = WITH(SIZE) | WITH(STEPS),
    .run = run,
};
