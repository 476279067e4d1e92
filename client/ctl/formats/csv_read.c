#include "client/ctl/formats/csv_format.h"

#include "client/ctl/base/number.h"
#include "client/ctl/formats/csv_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistr.h>

struct reader {
    struct input *input;
    struct records *records;
    struct header header;
    struct input_buffer buffer; /* the current row */
    struct input_buffer sums;   /* of the rows before it, as written */
    /* Each note is given once. */
    bool noted_rounding, noted_hash;
};

#define fail_row(reader, ...) fail_at((reader)->input->name, (reader)->records->line, __VA_ARGS__)
#define fail_buffer(reader, format, ...) \
    fail_row(reader, "buffer %s: " format, quote_buffer(reader).text, __VA_ARGS__)
#define note_once(reader, noted, ...)                                                     \
    do {                                                                                  \
        if (!(reader)->noted)                                                             \
            say_at((reader)->input->name, (reader)->records->line, "note: " __VA_ARGS__); \
        (reader)->noted = true;                                                           \
    } while (0)

static struct quoted quote_buffer(const struct reader *reader)
{
    const struct input *input = reader->input;
    bool added = input->count > 0 && input->rows[input->count - 1].line == reader->buffer.line;
    struct digits index;
    format_digits(&index, input->count - added);
    return quote(reader->buffer.id ? reader->buffer.id : index.text);
}

/* NULL if the file has no such column. */
static char *cell(const struct reader *reader, enum column_id id)
{
    const struct column *column = &reader->header.columns[id];
    return column->name ? reader->records->fields[column->field] : NULL;
}

/* A row of another width has its cells under the wrong names, as 1,024 without quotes does. */
static bool check_width(const struct reader *reader)
{
    const struct records *records = reader->records;
    const struct header *header = &reader->header;
    if (records->count < header->width)
        return fail_row(reader, "the row has only %zu of the header's %zu fields", records->count,
                        header->width);
    for (size_t i = header->width; i < records->count; i++) {
        const char *extra = trim(records->fields[i]);
        bool is_remark = i < header->count && !isdigit((unsigned char)*extra);
        if (*extra != '\0' && !is_remark)
            return fail_row(reader,
                            "the row has more fields than the header's %zu; quote text that "
                            "holds the separator, and write numbers without thousands separators",
                            header->width);
    }
    return true;
}

static bool read_id(struct reader *reader)
{
    const char *id = cell(reader, COLUMN_ID);
    if (!id || *id == '\0')
        return true;
    if (u8_check((const uint8_t *)id, strlen(id)))
        return fail_row(reader, "id %s is not valid UTF-8; save the file as CSV in UTF-8",
                        quote(id).text);
    reader->buffer.id = id + (*id == '\'' && looks_like_formula(id));
    return true;
}

/* A blank cell or an absent column gives MEMPLAN_NONE. */
static bool read_optional(struct reader *reader, enum column_id column, uint64_t *value)
{
    char *text = cell(reader, column);
    const char *name = reader->header.columns[column].name, *end = text;
    if (text && scan_digits(&end, value) && *end == '\0')
        return true;
    *value = MEMPLAN_NONE;
    text = text ? trim(text) : NULL;
    if (!text || *text == '\0')
        return true;

    enum number_status status = parse_number(text, value);
    if (status == NUMBER_PERHAPS_ROUNDED)
        note_once(reader, noted_rounding,
                  "%s %s is read as %" PRIu64 "; if it was rounded, save it with all its digits",
                  name, quote(text).text, *value);
    else if (status != NUMBER_EXACT)
        return fail_buffer(reader, "%s %s %s", name, quote(text).text, number_fault(status));
    return true;
}

static bool read_required(struct reader *reader, enum column_id column, uint64_t *value)
{
    if (!read_optional(reader, column, value))
        return false;
    if (*value == MEMPLAN_NONE)
        return fail_buffer(reader, "%s is blank; give it a number, or remove the row",
                           reader->header.columns[column].name);
    return true;
}

static bool read_element_alignment(struct reader *reader)
{
    uint64_t *size = &reader->buffer.element_size;
    if (!read_optional(reader, COLUMN_ELEMENT_ALIGNMENT, size))
        return false;
    if (*size == 0)
        return fail_buffer(reader, "%s is 0; make it 1 or more, or leave it blank",
                           reader->header.columns[COLUMN_ELEMENT_ALIGNMENT].name);
    *size = *size == MEMPLAN_NONE ? 1 : *size;
    return true;
}

static bool read_numbers(struct reader *reader)
{
    struct input_buffer *buffer = &reader->buffer;
    bool needs_offset = reader->input->settings.needs_offsets;
    return read_required(reader, COLUMN_LOWER, &buffer->lower) &&
           read_required(reader, COLUMN_UPPER, &buffer->upper) &&
           read_required(reader, COLUMN_SIZE, &buffer->size) &&
           read_optional(reader, COLUMN_ALIGNMENT, &buffer->alignment) &&
           read_element_alignment(reader) &&
           (needs_offset ? read_required : read_optional)(reader, COLUMN_OFFSET, &buffer->offset);
}

/* A spreadsheet's row of totals would pass for one more buffer, and double the peak. */
static bool check_not_totals(struct reader *reader)
{
    const struct input_buffer *buffer = &reader->buffer;
    struct input_buffer *sums = &reader->sums;
    if (reader->input->count > 1 && buffer->size == sums->size && buffer->lower == sums->lower &&
        buffer->upper == sums->upper && buffer->id && strcasestr(buffer->id, "total"))
        return fail_row(reader, "row %s holds the sums of the rows above; remove it",
                        quote(buffer->id).text);
    sums->size += buffer->size;
    sums->lower += buffer->lower;
    sums->upper += buffer->upper;
    return true;
}

/* The daemon would refuse these too, but not in the file's own terms. */
static bool close_lifetime(struct reader *reader)
{
    struct input_buffer *buffer = &reader->buffer;
    const struct header *header = &reader->header;
    const char *lower = header->columns[COLUMN_LOWER].name;
    const char *upper = header->columns[COLUMN_UPPER].name;
    if (header->inclusive && buffer->upper < buffer->lower)
        return fail_buffer(reader, "%s (%" PRIu64 ") must not be below %s (%" PRIu64 ")", upper,
                           buffer->upper, lower, buffer->lower);
    if (!header->inclusive && buffer->upper <= buffer->lower)
        return fail_buffer(reader,
                           "upper (%" PRIu64 ") must be above %s (%" PRIu64
                           "); for inclusive ends, name the column last_step",
                           buffer->upper, lower, buffer->lower);
    buffer->upper += header->inclusive;
    return true;
}

static bool skip(const char **text, char character)
{
    bool found = **text == character;
    *text += found;
    return found;
}

/* LOWER-UPPER, or with minimalloc's window of bytes that stay in use, LOWER-UPPER@LO:HI. */
static bool read_gap(struct reader *reader, const char *text)
{
    struct input *input = reader->input;
    const char *at = text;
    uint64_t lower, upper, low_byte = 0, high_byte = 0;
    bool valid = scan_digits(&at, &lower) && skip(&at, '-') && scan_digits(&at, &upper);
    bool has_window = valid && skip(&at, '@');
    if (has_window)
        valid = scan_digits(&at, &low_byte) && skip(&at, ':') && scan_digits(&at, &high_byte);
    if (!valid || *at != '\0')
        return fail_buffer(reader,
                           "gap %s is not a range of steps; write gaps like 3-7 9-12, or with a "
                           "window of bytes 3-7@0:64",
                           quote(text).text);
    upper += reader->header.inclusive;

    char kept[sizeof(struct digits) * 4];
    int length = snprintf(kept, sizeof kept, "%" PRIu64 "-%" PRIu64, lower, upper);
    if (has_window)
        snprintf(kept + length, sizeof kept - (size_t)length, "@%" PRIu64 ":%" PRIu64, low_byte,
                 high_byte);
    memplan_problem_add_window(input->problem, input->count - 1, lower, upper, low_byte, high_byte);
    return input_keep(input, &input->gaps, kept, strlen(kept));
}

static bool read_gaps(struct reader *reader)
{
    struct input *input = reader->input;
    char *text = cell(reader, COLUMN_GAPS), *rest;
    if (!text)
        return true;
    for (char *gap = strtok_r(trim(text), " \t", &rest); gap;) {
        if (!read_gap(reader, gap))
            return false;
        gap = strtok_r(NULL, " \t", &rest);
        if (gap && !input_keep(input, &input->gaps, " ", 1))
            return false;
    }
    return input_keep(input, &input->gaps, "", 1);
}

static bool read_pool(struct reader *reader)
{
    char *text = cell(reader, COLUMN_POOL);
    const char *name = text ? trim(text) : "";
    if (*name != '\0')
        return input_set_pool(reader->input, name);
    if (!has_pools(reader->input) || reader->buffer.offset == MEMPLAN_NONE)
        return true;
    return fail_buffer(reader,
                       "an offset counts from the start of a pool; name it in column pool%s",
                       reader->input->settings.needs_offsets ? "" : ", or add --ignore-offsets");
}

static bool read_accesses(struct reader *reader)
{
    uint64_t accesses;
    if (!read_optional(reader, COLUMN_ACCESSES, &accesses))
        return false;
    if (accesses != MEMPLAN_NONE)
        input_set_accesses(reader->input, accesses);
    return true;
}

/* Below the header "#" may also start an id, so a comment is a line with no number after it. */
static bool is_comment(const struct records *records)
{
    if (!records->starts_with_hash)
        return records->count == 1 && strcmp(records->fields[0], "```") == 0;
    uint64_t number;
    for (size_t i = 1; i < records->count; i++)
        if (parse_number(records->fields[i], &number) != NUMBER_MALFORMED)
            return false;
    return records->line == records->lines.number;
}

static bool read_row(struct reader *reader)
{
    reader->buffer = (struct input_buffer){.line = reader->records->line};
    if (!check_width(reader) || !read_id(reader) || !read_numbers(reader) ||
        !check_not_totals(reader) || !close_lifetime(reader))
        return false;
    if (reader->records->starts_with_hash)
        note_once(reader, noted_hash, "this row starts with # but is read as a buffer");
    return input_add(reader->input, &reader->buffer) && read_gaps(reader) && read_pool(reader) &&
           read_accesses(reader);
}

static bool read_table(struct reader *reader)
{
    struct input *input = reader->input;
    const struct header *header = &reader->header;
    if (!read_header(reader->records, has_pools(input), &reader->header))
        return false;
    if (input->settings.ignores_offsets)
        reader->header.columns[COLUMN_OFFSET].name = NULL;
    if (input->settings.needs_offsets && !header->columns[COLUMN_OFFSET].name)
        return fail_at(input->name, header->line,
                       "missing column: the header needs offset; memplanctl plan -o adds one");
    if (strcmp(header->columns[COLUMN_UPPER].name, "end") == 0)
        say_at(input->name, header->line,
               "note: column end is read as inclusive; name it upper if it is exclusive, or "
               "last_step to silence this note");
    if (header->ignores_pool)
        say_at(input->name, header->line, "note: column pool " IGNORED_WITHOUT_POOLS);
    input->has_alignments = header->columns[COLUMN_ALIGNMENT].name || input->settings.alignment > 1;
    input->has_element_alignments = header->columns[COLUMN_ELEMENT_ALIGNMENT].name != NULL;
    input->has_gaps = header->columns[COLUMN_GAPS].name != NULL;

    while (records_next(reader->records))
        if (!is_comment(reader->records) && !read_row(reader))
            return false;
    return !reader->records->failed;
}

bool read_csv(struct input *input, struct records *records)
{
    return read_table(&(struct reader){.input = input, .records = records});
}
