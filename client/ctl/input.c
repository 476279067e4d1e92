#include "client/ctl/input.h"

#include "client/ctl/csv_format.h"
#include "client/ctl/graph_format.h"
#include "client/ctl/json_events.h"
#include "client/ctl/number.h"
#include "client/ctl/request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct input_settings input_settings_of(const struct arguments *arguments)
{
    return (struct input_settings){.alignment = arguments->number[OPTION_ALIGN],
                                   .order = (memplan_order)arguments->number[OPTION_ORDER],
                                   .overrides_order = arguments->given & WITH(ORDER),
                                   .ignores_offsets = arguments->given & WITH(IGNORE_OFFSETS)};
}

/* The content tells the format, since stdin has no name. */
static enum exit_status read_records(struct input *input, struct records *records)
{
    input->is_graph = looks_like_json(&records->lines);
    if (!input->is_graph && input->settings.overrides_order) {
        say_at(input->name, 0, "--order is for graphs, and this is not JSON; leave it out");
        return EXIT_USAGE;
    }
    if (input->is_graph && input->settings.needs_offsets) {
        say_at(input->name, 0,
               "this is JSON, and a placement is a CSV with offsets; memplanctl plan -o OUT.csv "
               "writes one");
        return EXIT_ERROR;
    }
    bool read = input->is_graph ? read_graph(input, &records->lines) : read_csv(input, records);
    return read ? EXIT_DONE : EXIT_ERROR;
}

static enum exit_status read_stream(struct input *input, FILE *stream)
{
    struct records *records = records_open(input->name, stream);
    if (!records)
        return EXIT_ERROR;
    enum exit_status status = read_records(input, records);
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
        return read_stream(input, stdin);
    FILE *stream = fopen(path, "re");
    if (!stream) {
        say_at(path, 0, "cannot open it: %s", strerror(errno));
        return EXIT_ERROR;
    }
    enum exit_status status = read_stream(input, stream);
    fclose(stream);
    return status;
}

void input_clear(struct input *input)
{
    memplan_problem_free(input->problem);
    free(input->rows);
    free(input->ids.text);
    free(input->gaps.text);
    *input = (struct input){0};
}

bool strings_append(struct strings *strings, const char *text, size_t size)
{
    size_t needed = strings->size + size;
    if (size == 0)
        return true;
    if (needed > strings->capacity) {
        char *grown = realloc(strings->text, 2 * needed);
        if (!grown)
            return fail_allocation();
        strings->text = grown;
        strings->capacity = 2 * needed;
    }
    memcpy(strings->text + strings->size, text, size);
    strings->size = needed;
    return true;
}

bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size)
{
    if (strings->size + size > MAX_STRINGS_BYTES)
        return fail_at(input->name, input->rows[input->count - 1].line,
                       "the problem takes more than the 128 MiB that a message may have");
    return strings_append(strings, text, size);
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b > 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

bool input_align(const struct input *input, size_t line, uint64_t *alignment)
{
    uint64_t own = *alignment, common = input->settings.alignment;
    if (common == 0)
        return true;
    if (__builtin_mul_overflow(own / greatest_common_divisor(own, common), common, alignment) ||
        *alignment > INT64_MAX)
        return fail_at(input->name, line,
                       "the common multiple of alignment %" PRIu64 " and --align %" PRIu64
                       " overflows; the limit is 2^63 - 1",
                       own, common);
    return true;
}

static bool choose_alignment(const struct input *input, const struct input_buffer *buffer,
                             uint64_t *alignment)
{
    *alignment = buffer->alignment;
    if (*alignment != MEMPLAN_NONE)
        return input_align(input, buffer->line, alignment);
    uint64_t common = input->settings.alignment;
    if (common == 0 && buffer->offset == MEMPLAN_NONE)
        common = input->settings.default_alignment;
    *alignment = common > 0 ? common : 1;
    return true;
}

bool input_add_row(struct input *input, const char *id, struct input_row row)
{
    if (input->count == MEMPLAN_MAX_BUFFERS)
        return fail_at(input->name, row.line, "too many rows; the limit is %s buffers a problem",
                       format_count(MEMPLAN_MAX_BUFFERS).text);
    if (input->count == input->capacity) {
        size_t capacity = input->capacity > 0 ? 2 * input->capacity : 1024;
        struct input_row *grown = reallocarray(input->rows, capacity, sizeof *grown);
        if (!grown)
            return fail_allocation();
        input->rows = grown;
        input->capacity = capacity;
    }
    input->rows[input->count++] = row;
    return input_keep(input, &input->ids, id, strlen(id) + 1);
}

bool input_add(struct input *input, const struct input_buffer *buffer)
{
    size_t index = input->count;
    struct digits digits;
    const char *id = buffer->id;
    if (!id) {
        format_digits(&digits, index);
        id = digits.text;
    }
    uint64_t alignment;
    if (!choose_alignment(input, buffer, &alignment) ||
        !input_add_row(input, id, (struct input_row){buffer->line, alignment}))
        return false;

    memplan_problem_add(input->problem, id, buffer->size, buffer->lower, buffer->upper);
    memplan_problem_set_alignment(input->problem, index, alignment);
    memplan_problem_set_offset(input->problem, index, buffer->offset);
    input->pin_count += buffer->offset != MEMPLAN_NONE;
    return true;
}

static const char *id_at(const struct input *input, size_t index)
{
    const char *id = input->ids.text;
    while (index-- > 0)
        id += strlen(id) + 1;
    return id;
}

/* The id must be one of the input's. */
static size_t first_with_id(const struct input *input, const char *wanted)
{
    size_t index = 0;
    for (const char *id = input->ids.text; strcmp(id, wanted) != 0; id += strlen(id) + 1)
        index++;
    return index;
}

enum exit_status input_report_error(const struct input *input, const memplan_error *error)
{
    size_t index = memplan_error_buffer(error);
    memplan_code code = memplan_error_code(error);
    if (index >= input->count) {
        bool blames_file =
            input->is_graph && (code == MEMPLAN_INVALID || code == MEMPLAN_TOO_LARGE);
        say_at(blames_file ? input->name : NULL, 0, "%s", memplan_error_message(error));
        return exit_status_of(error);
    }

    const char *id = id_at(input, index);
    size_t line = input->rows[index].line, first = first_with_id(input, id);
    if (first < index)
        say_at(input->name, line, "%s %s: duplicate id, first used on line %zu; give each its own",
               input->is_graph ? "tensor" : "buffer", quote(id).text, input->rows[first].line);
    else
        say_at(input->name, line, "%s", memplan_error_message(error));
    return exit_status_of(error);
}
