#include "client/ctl/cleanup.h"
#include "client/ctl/command.h"
#include "client/ctl/csv_format.h"
#include "client/ctl/output.h"
#include "client/ctl/plan_report.h"
#include "client/ctl/request.h"
#include "client/ctl/search.h"

#include <strings.h>

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

static bool wants_json(const struct output *output, bool json)
{
    return has_extension(output->path, "json") || (json && output->kind == OUTPUT_STDOUT);
}

static bool save(struct output *output, bool as_json, const struct input *input,
                 const memplan_plan *plan)
{
    if (!output_open(output))
        return false;
    if (as_json)
        return output_close(output, write_plan_json(output->stream, plan));
    write_csv(output->stream, input, plan);
    return output_close(output, true);
}

/* `output` is NULL without -o. */
static bool present(const struct input *input, const memplan_plan *plan, struct output *output,
                    bool json)
{
    bool takes_stdout = output && output->kind == OUTPUT_STDOUT;
    if (output && !save(output, wants_json(output, json), input, plan))
        return false;
    if (json)
        return takes_stdout || write_plan_json(stdout, plan);
    print_plan_summary(takes_stdout ? stderr : stdout, plan);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *path = arguments->text[OPTION_OUTPUT];
    struct output output;
    bool json = arguments->given & WITH(JSON);
    AUTO_INPUT input = {0};
    AUTO(memplan_options) *options = planning_options(arguments);
    if (!options || (path && !output_prepare(&output, path)))
        return EXIT_ERROR;
    enum exit_status status =
        input_read(&input, arguments->operands[0], input_settings_of(arguments));
    if (status != EXIT_DONE)
        return status;
    if (path && !wants_json(&output, json) && runs_at_once(&input)) {
        say("lifetimes cannot express the orders streams and any, so this plan is not written as "
            "CSV; name the output *.json");
        return EXIT_ERROR;
    }

    AUTO(memplan_error) *error = NULL;
    AUTO(memplan_connection) *connection = connect_for_planning(arguments, &error);
    if (!connection)
        return report_error(error);
    AUTO(memplan_plan) *plan = NULL;
    status = search(connection, &input, options, arguments, &plan);
    if (!plan)
        return status;
    return present(&input, plan, path ? &output : NULL, json) ? EXIT_DONE : EXIT_ERROR;
}

const struct command plan_command = {
    .name = "plan",
    .operands = {"FILE"},
    .summary = "Give each buffer an offset, in as few bytes as possible",
    .details = "FILE is a CSV, or - for stdin, with the columns id, lower, upper and size. A\n"
               "buffer is live in steps [lower, upper); for inclusive ends, name the column\n"
               "last_step. Optional columns: alignment, offset (a pin) and gaps. Or it is a\n"
               "graph in JSON, with \"tensors\" and \"ops\", from which the lifetimes follow.\n\n"
               "The classic strategies are chronological, compact, chronological-largest-first,\n"
               "earliest-end-first, latest-end-first, longest-lifetime-first and\n"
               "shortest-lifetime-first; best tries them all, and basic reuses nothing.\n\n"
               "Without --socket, a private daemon does the work. With --capacity, the exit\n"
               "status is 3 if no plan can fit, and 4 if none was found but one may exist.\n"
               "Ctrl-C ends a search and gives the best plan so far.",
    .options = PLANNING_OPTIONS | WITH(OUTPUT) | WITH(JSON),
    .run = run,
};
