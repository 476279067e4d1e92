#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/output.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/support/job.h"
#include "client/ctl/formats/c_header.h"
#include "client/ctl/formats/csv_format.h"
#include "client/ctl/formats/importer.h"
#include "client/ctl/formats/plan_report.h"

static bool wants_json(const struct output *output, bool json)
{
    return has_extension(output->path, "json") || (json && output->kind == OUTPUT_STDOUT);
}

/* A name that promises another format must not get a CSV, least of all if it is a model's. */
static bool check_name(const char *path)
{
    if (has_extension(path, "html") || has_extension(path, "htm") || has_extension(path, "svg"))
        return fail_at(path, 0, "plan draws nothing; use memplanctl report");
    if (has_extension(path, "c") || has_extension(path, "cc") || has_extension(path, "cpp") ||
        has_extension(path, "cxx"))
        return fail_at(path, 0, "a plan for C or C++ is a header; name it *.h and include that");
    if (has_extension(path, "onnx") || has_extension(path, "gz"))
        return fail_at(path, 0, "a plan is written as *.csv, *.json, *.h or *.tflite");
    return true;
}

/* Leaves the prefix empty unless the output is a C header. */
static bool check_header(const struct arguments *arguments, char prefix[MAX_STEM + 1])
{
    const char *path = arguments->text[OPTION_OUTPUT], *given = arguments->text[OPTION_PREFIX];
    bool is_piped = given && path && strcmp(path, "-") == 0 && !(arguments->given & WITH(JSON));
    if (is_piped || (path && names_c_header(path)))
        return choose_prefix(given, path, prefix);
    return !given || fail("--prefix is for a C header; give -o NAME.h, or leave it out");
}

static bool check_format(const struct input *input, const struct output *output, bool json)
{
    if (has_extension(output->path, "tflite")) {
        if (input->format != FORMAT_TFLITE)
            return fail_at(input->name, 0, "this is %s, and only a TFLite model can take a plan in",
                           describe_format(input->format));
        if (has_pools(input))
            return fail("an offline plan has one arena, so a model cannot take a plan with pools; "
                        "write a C header with -o NAME.h");
        for (size_t i = 0; i < input->settings.kinds.count; i++)
            if (input->settings.kinds.items[i].kind == MEMPLAN_KIND_EXTERNAL)
                return fail("TFLite Micro keeps every tensor in its arena, so a model cannot take "
                            "a plan with --external; give --persistent");
        return input->order != MEMPLAN_ORDER_BEST ||
               fail("TFLite Micro runs ops as they are listed, so a model cannot take the plan "
                    "for --order best; leave that out");
    }
    return wants_json(output, json) || !runs_at_once(input) ||
           fail("lifetimes cannot express the orders streams and any, so this plan is not written "
                "as CSV; name the output *.json");
}

/* Only then may the output be the input. */
static bool keeps_format(const struct input *input, const struct output *output)
{
    if (has_extension(output->path, "tflite"))
        return input->format == FORMAT_TFLITE;
    return input->format == FORMAT_CSV && !has_extension(output->path, "json") &&
           !names_c_header(output->path);
}

static bool save_header(struct output *output, const char *prefix, const struct job *job,
                        const memplan_plan *plan)
{
    /* These do not change the plan, so they must not change the header. */
    uint64_t idle = WITH(OUTPUT) | WITH(JSON) | WITH(SOCKET) | WITH(THREADS);
    struct arguments settled = *job->arguments;
    if (settled.has_max_dim)
        settled.dims[settled.max_dim] = job->dim.setting;
    AUTO(char) *options = repeat_options(&settled, ~idle);
    return options && output_open(output) &&
           output_close(output, write_c_header(output->stream, &job->input, plan, prefix, options));
}

static bool write_json(FILE *stream, const struct job *job, const memplan_plan *plan)
{
    struct json json;
    if (!json_begin(&json, stream))
        return false;
    yajl_gen_map_open(json.generator);
    job_json_dims(&json, job);
    json_plan(&json, plan, &job->input.elements);
    yajl_gen_map_close(json.generator);
    json_end(&json);
    return true;
}

static bool save(struct output *output, bool as_json, const struct job *job,
                 const memplan_plan *plan)
{
    const struct input *input = &job->input;
    if (!output_open(output))
        return false;
    if (as_json)
        return output_close(output, write_json(output->stream, job, plan));
    if (has_extension(output->path, "tflite"))
        return output_close(output, write_planned_model(output->stream, input, plan));
    return output_close(output, write_plan_csv(output->stream, input, plan));
}

/* `output` is NULL without -o. */
static bool present(const struct job *job, const memplan_plan *plan, struct output *output,
                    const char *prefix)
{
    const struct input *input = &job->input;
    bool json = job->arguments->given & WITH(JSON);
    bool takes_stdout = output && output->kind == OUTPUT_STDOUT;
    if (output && !(*prefix ? save_header(output, prefix, job, plan)
                            : save(output, wants_json(output, json), job, plan)))
        return false;
    if (json)
        return takes_stdout || write_json(stdout, job, plan);
    job_print_dims(takes_stdout ? stderr : stdout, job);
    print_plan_summary(takes_stdout ? stderr : stdout, plan, &input->elements);
    return true;
}

static enum exit_status run(const struct arguments *arguments)
{
    const char *path = arguments->text[OPTION_OUTPUT];
    struct output output;
    bool json = arguments->given & WITH(JSON);
    char prefix[MAX_STEM + 1] = "";
    if ((path && !check_name(path)) || !check_header(arguments, prefix))
        return EXIT_USAGE;
    if (path && !output_prepare(&output, path))
        return EXIT_ERROR;
    AUTO_JOB job;
    enum exit_status status = job_read(&job, arguments, input_settings_of(arguments));
    if (status != EXIT_DONE)
        return status;
    if (path && !*prefix && !check_format(&job.input, &output, json))
        return EXIT_ERROR;
    if (path && !keeps_format(&job.input, &output) &&
        !output_spares(&output, arguments->operands[0]))
        return EXIT_USAGE;
    AUTO(memplan_plan) *plan = NULL;
    status = job_solve(&job, &plan);
    if (!plan)
        return status;
    return present(&job, plan, path ? &output : NULL, prefix) ? EXIT_DONE : EXIT_ERROR;
}

const struct command plan_command = {
    .name = "plan",
    .operands = {"FILE"},
    .summary = "Give each buffer an offset, in as few bytes as possible",
    .details = "FILE is a CSV, or - for stdin, with the columns id, lower, upper and size. A\n"
               "buffer is live in steps [lower, upper); for inclusive ends, name the column\n"
               "last_step. Optional columns: alignment, offset (a pin) and gaps. Or it is a\n"
               "graph in JSON, with \"tensors\" and \"ops\", from which the lifetimes follow;\n"
               "an ONNX or TFLite model; or a PyTorch profiler trace or memory snapshot.\n"
               "Any may be gzipped.\n\n"
               "OUT is *.json, *.h for a C header, *.tflite for the model with an offline plan,\n"
               "or else CSV.\n\n"
               "With --pool, the buffers are spread over several memories, so that the least\n"
               "traffic (size times the column accesses) leaves the first. The column pool\n"
               "says where a buffer must lie.\n\n"
               "The classic strategies are chronological, compact, chronological-largest-first,\n"
               "earliest-end-first, latest-end-first, longest-lifetime-first and\n"
               "shortest-lifetime-first; best tries them all, and basic reuses nothing.\n\n"
               "Without --socket, a private daemon does the work. With --capacity, the exit\n"
               "status is 3 if no plan can fit, and 4 if none was found but one may exist.\n"
               "memplanctl explain then shows what to change. With --capacity, --dim NAME=max\n"
               "plans at the largest value that fits.\n\n"
               "Ctrl-C ends a search and gives the best plan so far.",
    .options = PLANNING_OPTIONS | WITH(POOL) | WITH(OUTPUT) | WITH(PREFIX) | WITH(JSON),
    .finds_max_dim = true,
    .run = run,
};
