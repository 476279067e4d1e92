#include "client/ctl/input.h"

#include "client/ctl/csv_format.h"
#include "client/ctl/number.h"
#include "client/ctl/request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What one message to the daemon can hold. */
#define MAX_STRINGS_BYTES ((size_t)128 << 20)

bool input_read(struct input *input, const char *path, struct input_settings settings)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_stdin ? "<stdin>" : path,
                            .settings = settings,
                            .problem = memplan_problem_new(),
                            .has_alignments = settings.alignment > 1};
    if (!input->problem)
        return fail_allocation();
    if (is_stdin)
        return read_csv(input, stdin);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return fail_at(path, 0, "cannot open it: %s", strerror(errno));
    bool read = read_csv(input, stream);
    fclose(stream);
    return read;
}

void input_clear(struct input *input)
{
    memplan_problem_free(input->problem);
    free(input->rows);
    free(input->ids.text);
    free(input->gaps.text);
    *input = (struct input){0};
}

bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size)
{
    size_t needed = strings->size + size;
    if (needed > MAX_STRINGS_BYTES)
        return fail_at(input->name, input->rows[input->count - 1].line,
                       "the problem takes more than the 128 MiB that a message may have");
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

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b > 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool choose_alignment(const struct input *input, const struct input_buffer *buffer,
                             uint64_t *alignment)
{
    uint64_t own = buffer->alignment, common = input->settings.alignment;
    if (own == MEMPLAN_NONE) {
        if (common == 0 && buffer->offset == MEMPLAN_NONE)
            common = input->settings.default_alignment;
        *alignment = common > 0 ? common : 1;
        return true;
    }
    *alignment = own;
    if (common == 0)
        return true;
    if (__builtin_mul_overflow(own / greatest_common_divisor(own, common), common, alignment) ||
        *alignment > INT64_MAX)
        return fail_at(input->name, buffer->line,
                       "the common multiple of alignment %" PRIu64 " and --align %" PRIu64
                       " overflows; the limit is 2^63 - 1",
                       own, common);
    return true;
}

static bool add_row(struct input *input, struct input_row row)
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
    return true;
}

bool input_add(struct input *input, const struct input_buffer *buffer)
{
    size_t index = input->count;
    uint64_t alignment;
    if (!choose_alignment(input, buffer, &alignment) ||
        !add_row(input, (struct input_row){buffer->line, alignment}))
        return false;

    struct digits digits;
    const char *id = buffer->id;
    if (!id) {
        format_digits(&digits, index);
        id = digits.text;
    }
    memplan_problem_add(input->problem, id, buffer->size, buffer->lower, buffer->upper);
    memplan_problem_set_alignment(input->problem, index, alignment);
    memplan_problem_set_offset(input->problem, index, buffer->offset);
    input->pin_count += buffer->offset != MEMPLAN_NONE;
    return input_keep(input, &input->ids, id, strlen(id) + 1);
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
    if (index >= input->count)
        return report_error(error);

    const char *id = id_at(input, index);
    size_t line = input->rows[index].line, first = first_with_id(input, id);
    if (first < index)
        say_at(input->name, line,
               "buffer %s: duplicate id, first used on line %zu; give each buffer its own",
               quote(id).text, input->rows[first].line);
    else
        say_at(input->name, line, "%s", memplan_error_message(error));
    return exit_status_of(error);
}
