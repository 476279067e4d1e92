#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/output.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/csv_format.h"
#include "client/ctl/formats/importer.h"

/* The importer's own text. It starts with its brace, and never names an order. */
static enum exit_status save_graph(const struct job *job, struct output *output)
{
    const struct input *input = &job->input;
    const char *order = job->arguments->text[OPTION_ORDER];
    if (!input->imported) {
        say_at(input->name, 0, "this is %s%s; name the output *.csv",
               describe_format(input->format),
               input->is_graph ? " already" : ", which has lifetimes and no ops");
        return EXIT_USAGE;
    }
    if (!output_open(output))
        return EXIT_ERROR;
    rewind(input->imported);
    putc(getc(input->imported), output->stream);
    if (order)
        fprintf(output->stream, "\n  \"order\": \"%s\",", order);
    copy_rest(output->stream, input->imported);
    return output_close(output, true) ? EXIT_DONE : EXIT_ERROR;
}

static enum exit_status save_buffers(struct job *job, struct output *output)
{
    const struct input *input = &job->input;
    if (runs_at_once(input) || input->ties_offsets) {
        say_at(input->name, 0, "lifetimes cannot express %s, so this graph is not written as CSV",
               input->ties_offsets ? "chains and aligned views" : "the orders streams and any");
        return EXIT_ERROR;
    }
    /* Only the daemon works out a graph's lifetimes. */
    AUTO(memplan_plan) *plan = NULL;
    enum exit_status status = input->is_graph ? job_solve(job, &plan) : EXIT_DONE;
    if (status != EXIT_DONE)
        return status;
    if (plan && has_pools(input))
        input_pass_pools_to_bases(&job->input, plan);
    if (!output_open(output))
        return EXIT_ERROR;
    if (!plan)
        write_problem_csv(output->stream, input);
    bool written = !plan || write_lifetimes_csv(output->stream, input, plan);
    return output_close(output, written) ? EXIT_DONE : EXIT_ERROR;
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *path = arguments->text[OPTION_OUTPUT];
    struct output output;
    if (!output_prepare(&output, path))
        return EXIT_ERROR;
    bool as_json = has_extension(path, "json"), as_csv = has_extension(path, "csv");
    if (!as_json && !as_csv && output.kind == OUTPUT_REPLACED) {
        say_at(path, 0, "name the output *.json for a graph, or *.csv for buffers");
        return EXIT_USAGE;
    }
    if (!output_spares(&output, arguments->operands[0]))
        return EXIT_USAGE;
    AUTO_JOB job;
    enum exit_status status = job_read(&job, arguments, input_settings_of(arguments));
    if (status != EXIT_DONE)
        return status;
    bool as_graph = as_json || (!as_csv && job.input.imported);
    return as_graph ? save_graph(&job, &output) : save_buffers(&job, &output);
}

const struct command convert_command = {
    .name = "convert",
    .operands = {"FILE"},
    .summary = "Save a model or a trace as a graph or a list of buffers",
    .details = "FILE is as for plan, or - for stdin. OUT is *.json for a model's graph, or *.csv\n"
               "for buffers with their lifetimes. With -o -, a model gives JSON and the rest CSV.\n"
               "With --pool, a CSV keeps the columns pool and accesses.",
    .options = (READING_OPTIONS & ~WITH(ALIGN)) | WITH(POOL) | WITH(OUTPUT),
    .required_options = WITH(OUTPUT),
    .run = run,
};
