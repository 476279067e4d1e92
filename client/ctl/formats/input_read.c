#include "client/ctl/formats/input_read.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/formats/csv_format.h"
#include "client/ctl/formats/graph_format.h"
#include "client/ctl/formats/importer.h"
#include "client/ctl/formats/json_events.h"
#include "client/ctl/formats/trace_format.h"
#include "client/ctl/formats/unzip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool check_option(const struct input *input, bool given, bool applies, const char *purpose)
{
    return !given || applies ||
           fail_at(input->name, 0, "%s, and this is %s; leave it out", purpose,
                   describe_format(input->format));
}

static bool check_options(const struct input *input)
{
    const struct input_settings *settings = &input->settings;
    enum format format = input->format;
    if (format == FORMAT_TFLITE && settings->needs_offsets && has_pools(input))
        return fail_at(
            input->name, 0,
            "an offline plan has one arena; leave --pool out, or give a plan in JSON too");
    if (format == FORMAT_TFLITE && settings->needs_offsets && settings->kinds.count > 0)
        return fail_at(input->name, 0,
                       "an offline plan is checked as the model runs it; leave --external and "
                       "--persistent out, or give a plan in JSON too");
    return check_option(input, settings->overrides_order,
                        format == FORMAT_GRAPH || is_model(format), "--order is for graphs") &&
           check_option(input, settings->kinds.count > 0,
                        format == FORMAT_GRAPH || is_model(format),
                        "--external and --persistent are for graphs") &&
           check_option(input, settings->in_place, is_model(format),
                        "--in-place is for ONNX and TFLite models") &&
           check_option(input, settings->overlaps, format == FORMAT_TFLITE,
                        "--overlap knows only the kernels of TFLite models") &&
           check_option(input, settings->dim_count > 0, format == FORMAT_ONNX,
                        "--dim is for ONNX models") &&
           check_option(input, settings->fuses_qdq, format == FORMAT_ONNX,
                        "--fuse-qdq is for ONNX models") &&
           check_option(input, settings->signature != NULL, format == FORMAT_TFLITE,
                        "--signature is for TFLite models") &&
           check_option(input, settings->device != NULL,
                        format == FORMAT_TRACE || format == FORMAT_SNAPSHOT,
                        "--device is for profiler traces and memory snapshots");
}

static bool refuse_as_placement(const struct input *input)
{
    if (input->format == FORMAT_TFLITE)
        return fail_at(input->name, 0,
                       "the model has no offline plan; memplanctl plan -o OUT.tflite writes one");
    return fail_at(input->name, 0,
                   "this is %s, and a placement is a CSV with offsets; to check a plan in JSON, "
                   "give both files: memplanctl verify FILE PLAN.json",
                   input->format == FORMAT_GRAPH || input->format == FORMAT_TRACE
                       ? "JSON"
                       : describe_format(input->format));
}

static bool read_text(struct input *input, struct records *records)
{
    struct lines *lines = &records->lines;
    if (input->format == FORMAT_SNAPSHOT)
        return input->settings.needs_offsets ? refuse_as_placement(input)
                                             : read_trace(input, lines);
    if (!lines_check_text(lines))
        return false;
    if (!looks_like_json(lines))
        return read_csv(input, records);
    if (input->settings.needs_offsets)
        return refuse_as_placement(input);
    if (input->format == FORMAT_TRACE)
        return read_trace(input, lines);
    input->is_graph = true;
    return read_graph(input, lines);
}

static bool read_imported(struct input *input)
{
    struct records *records = records_open(input->name, input->imported);
    if (!records)
        return false;
    bool read = read_text(input, records);
    records_close(records);
    return read;
}

/* The rows' lifetimes hold only at their offsets, so other plans are made from the graph. */
static bool read_unplaced(struct input *input)
{
    struct input graph = {.name = input->name,
                          .format = input->format,
                          .imported = import_recorded_graph(input),
                          .settings = input->settings,
                          .problem = memplan_problem_new()};
    bool read = graph.imported && (graph.problem || fail_allocation()) && read_imported(&graph);
    input->unplaced = graph.problem;
    graph.problem = NULL;
    input_clear(&graph);
    return read;
}

static bool read_model(struct input *input, struct lines *lines, int fd)
{
    if (input->format == FORMAT_ONNX && input->settings.needs_offsets)
        return refuse_as_placement(input);
    if (!keep_model(input, lines, fd) || !import_model(input) || !read_imported(input))
        return false;
    bool is_compared = input->settings.prefers_offsets && !input->is_graph;
    return !is_compared || !input->elements.kernels || read_unplaced(input);
}

static enum exit_status read_records(struct input *input, struct records *records, int fd)
{
    if (!detect_format(&records->lines, &input->format))
        return EXIT_ERROR;
    if (!check_options(input))
        return EXIT_USAGE;
    bool read = is_model(input->format) ? read_model(input, &records->lines, fd)
                                        : read_text(input, records);
    if (read && !input->settings.defers_pools)
        input_declare_pools(input);
    return read ? EXIT_DONE : EXIT_ERROR;
}

static enum exit_status read_descriptor(struct input *input, int fd)
{
    AUTO(FILE) *stream = open_unzipped(fd);
    if (!stream && !fail_reading(input->name))
        return EXIT_ERROR;
    struct records *records = records_open(input->name, stream);
    if (!records)
        return EXIT_ERROR;
    enum exit_status status = read_records(input, records, fd);
    records_close(records);
    return status;
}

enum exit_status input_read(struct input *input, const char *path, struct input_settings settings)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_stdin ? "<stdin>" : path,
                            .settings = settings,
                            .problem = memplan_problem_new()};
    if (!input->problem) {
        say("out of memory");
        return EXIT_ERROR;
    }
    if (is_stdin)
        return read_descriptor(input, STDIN_FILENO);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        say_at(path, 0, "cannot open it: %s", strerror(errno));
        return EXIT_ERROR;
    }
    enum exit_status status = read_descriptor(input, fd);
    close(fd);
    return status;
}

bool input_reread(struct input *input, const struct input *original, struct input_settings settings)
{
    *input = (struct input){.name = original->name,
                            .format = original->format,
                            .settings = settings,
                            .problem = memplan_problem_new()};
    if (!input->problem)
        return fail_allocation();
    input->model = fdopen(fcntl(fileno(original->model), F_DUPFD_CLOEXEC, 0), "r");
    if (!input->model)
        return fail_reading(input->name);
    return import_model(input) && read_imported(input);
}
