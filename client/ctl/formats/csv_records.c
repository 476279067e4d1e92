#include "client/ctl/formats/csv_records.h"

#include "client/ctl/base/message.h"

#include <stdlib.h>
#include <string.h>

struct records *records_open(const char *name, FILE *stream)
{
    struct records *records = calloc(1, sizeof *records);
    if (!records) {
        say("out of memory");
        return NULL;
    }
    csv_init(&records->parser, 0);
    if (lines_start(&records->lines, name, stream))
        return records;
    records_close(records);
    return NULL;
}

void records_close(struct records *records)
{
    csv_free(&records->parser);
    free(records);
}

void records_set_separator(struct records *records, char separator)
{
    csv_set_delim(&records->parser, (unsigned char)separator);
}

static void on_field(void *text, size_t length, void *context)
{
    struct records *records = context;
    if (records->count == MAX_FIELDS || length >= sizeof records->text - records->used) {
        records->overflowed = true;
        return;
    }
    char *field = records->text + records->used;
    if (length > 0)
        memcpy(field, text, length);
    field[length] = '\0';
    records->fields[records->count++] = field;
    records->used += length + 1;
}

static void on_record(int ending, void *context)
{
    (void)ending;
    ((struct records *)context)->complete = true;
}

static bool feed(struct records *records, const char *text, size_t length)
{
    return csv_parse(&records->parser, text, length, on_field, on_record, records) == length;
}

/* Quotes are read leniently, so that an inch mark or x["a"] needs no quoting. */
static bool begin_record(struct records *records)
{
    const struct lines *lines = &records->lines;
    records->line = lines->number;
    records->starts_with_hash = lines->text[strspn(lines->text, " ")] == '#';
    records->count = records->used = 0;
    records->complete = records->overflowed = false;
    csv_set_opts(&records->parser, CSV_REPALL_NL);
    return feed(records, lines->text, lines->length);
}

void records_split_line(struct records *records, char separator)
{
    records_set_separator(records, separator);
    begin_record(records);
    csv_fini(&records->parser, on_field, on_record, records);
}

/* Inside quotes a line end is text, and is kept as it is. Outside, half a CRLF ends the record. */
static bool end_line(struct records *records)
{
    const struct lines *lines = &records->lines;
    const char *ending = lines->ending_length > 0 ? lines->text + lines->length : "\n";
    return feed(records, ending, 1) &&
           (records->complete || lines->ending_length < 2 || feed(records, "\n", 1));
}

/* A field that spans lines is read strictly, lest a stray quote swallow rows up to the next. */
static bool continue_record(struct records *records)
{
    const struct lines *lines = &records->lines;
    size_t at = 0;
    csv_set_opts(&records->parser, CSV_REPALL_NL | CSV_STRICT);
    for (size_t count = records->count; at < lines->length && records->count == count; at++)
        if (!feed(records, lines->text + at, 1))
            return false;
    csv_set_opts(&records->parser, CSV_REPALL_NL);
    return feed(records, lines->text + at, lines->length - at);
}

static bool read_record(struct records *records)
{
    struct lines *lines = &records->lines;
    size_t bytes = lines->length;
    bool parsed = begin_record(records) && end_line(records);
    while (parsed && !records->complete && bytes <= MAX_LINE_BYTES && lines_next(lines)) {
        bytes += lines->length + lines->ending_length;
        parsed = continue_record(records) && end_line(records);
    }
    if (lines->failed)
        return false;
    if (csv_error(&records->parser) == CSV_ENOMEM)
        return fail_allocation();
    if (!records->complete)
        return fail_at(lines->name, records->line,
                       "a quote is not closed at the end of its field; inside quotes, write \"\"");
    if (records->overflowed)
        return fail_at(lines->name, records->line,
                       "the row is past the limit of 1 MiB or %d fields", MAX_FIELDS);
    return true;
}

bool records_next(struct records *records)
{
    while (!records->failed && lines_next(&records->lines)) {
        records->failed = !read_record(records);
        if (!records->failed && !records_blank(records))
            return true;
    }
    records->failed = records->failed || records->lines.failed;
    return false;
}

static const char no_break_space[] = "\xc2\xa0";

/* The bytes of the space at `text`, or 0. */
static size_t space_at(const char *text)
{
    if (text[0] == no_break_space[0] && text[1] == no_break_space[1])
        return 2;
    return *text == ' ' || *text == '\t';
}

static size_t leading_spaces(const char *text)
{
    size_t length = 0;
    while (space_at(text + length) > 0)
        length += space_at(text + length);
    return length;
}

bool records_blank(const struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        if (records->fields[i][leading_spaces(records->fields[i])] != '\0')
            return false;
    return true;
}

char *trim(char *field)
{
    field += leading_spaces(field);
    char *end = field;
    for (char *at = field; *at != '\0'; at += leading_spaces(at))
        end = ++at;
    *end = '\0';
    return field;
}
