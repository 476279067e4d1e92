#include "client/ctl/formats/csv_header.h"

#include "client/ctl/base/cleanup.h"
#include "client/ctl/base/message.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_LINES_ABOVE_HEADER = 1000
};

/* Of several names for the id, the first here wins, since "id" and "name" often stand together. */
static const struct column_name {
    const char *name;
    enum column_id column;
    bool inclusive, needs_pools;
} names[] = {
    {"id", COLUMN_ID},
    {"buffer_id", COLUMN_ID},
    {"buffer", COLUMN_ID},
    {"name", COLUMN_ID},
    {"size", COLUMN_SIZE},
    {"bytes", COLUMN_SIZE},
    {"lower", COLUMN_LOWER},
    {"start", COLUMN_LOWER},
    {"begin", COLUMN_LOWER},
    {"first_step", COLUMN_LOWER},
    {"upper", COLUMN_UPPER},
    {"last_step", COLUMN_UPPER, .inclusive = true},
    {"end", COLUMN_UPPER, .inclusive = true},
    {"alignment", COLUMN_ALIGNMENT},
    {"element_alignment", COLUMN_ELEMENT_ALIGNMENT},
    {"offset", COLUMN_OFFSET},
    {"gaps", COLUMN_GAPS},
    {"pool", COLUMN_POOL, .needs_pools = true},
    {"accesses", COLUMN_ACCESSES, .needs_pools = true},
};

static const char *const required[COLUMN_COUNT] = {
    [COLUMN_SIZE] = "size (or bytes)",
    [COLUMN_LOWER] = "lower (or start, begin, first_step)",
    [COLUMN_UPPER] = "upper (or, for inclusive ends, last_step or end)",
};

/* Turns " First Step" into "first_step". A "#" may stand before it, as numpy writes headers. */
static char *normalize(char *field)
{
    field = trim(field + (*field == '#'));
    for (char *at = field; *at != '\0'; at++)
        *at = (char)(*at == ' ' || *at == '-' ? '_' : tolower((unsigned char)*at));
    return field;
}

static void add_column(struct header *header, const struct column_name *name, size_t field)
{
    struct column *column = &header->columns[name->column];
    if (!column->name) {
        *column = (struct column){name->name, field};
        header->inclusive |= name->inclusive;
        header->known++;
    } else if (name->column != COLUMN_ID || column->name == name->name) {
        header->clash[0] = column->name;
        header->clash[1] = name->name;
    }
}

static struct header parse_header(struct records *records, char separator, bool with_pools)
{
    struct header header = {.line = records->line, .separator = separator, .count = records->count};
    for (size_t i = 0; i < records->count; i++) {
        records->fields[i] = normalize(records->fields[i]);
        if (*records->fields[i] != '\0')
            header.width = i + 1;
    }
    for (size_t n = 0; n < COUNT_OF(names); n++)
        for (size_t i = 0; i < header.width; i++) {
            if (strcmp(records->fields[i], names[n].name) != 0)
                continue;
            if (with_pools || !names[n].needs_pools)
                add_column(&header, &names[n], i);
            else
                header.ignores_pool |= names[n].column == COLUMN_POOL;
        }
    return header;
}

/* The current line as a header, with the separator that shows the most columns. */
static struct header try_line(struct records *records, const char *separators, bool with_pools)
{
    struct header best = {0};
    for (; *separators != '\0'; separators++) {
        records_split_line(records, *separators);
        struct header header = parse_header(records, *separators, with_pools);
        if (header.known > best.known)
            best = header;
    }
    return best;
}

static const char *first_missing(const struct header *header)
{
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (required[column] && !header->columns[column].name)
            return required[column];
    return NULL;
}

/* Excel's "sep=;" names the separator. */
static bool is_separator_line(const struct lines *lines)
{
    return lines->length > strlen("sep=") && strncasecmp(lines->text, "sep=", strlen("sep=")) == 0;
}

/* Leaves the whole header, or else the line that is most like one. */
static bool find_header(struct records *records, bool with_pools, struct header *header)
{
    struct lines *lines = &records->lines;
    char separators[] = {',', ';', '\t', '\0', '\0'};
    *header = (struct header){0};
    while (lines->number <= MAX_LINES_ABOVE_HEADER && lines_next(lines)) {
        if (is_separator_line(lines))
            separators[3] = lines->text[strlen("sep=")];
        struct header candidate = try_line(records, separators, with_pools);
        bool complete = !first_missing(&candidate);
        if (complete && !records->starts_with_hash) {
            /* Once more as a record, because a quoted name may go on over several lines. */
            lines_unread(lines);
            records_set_separator(records, candidate.separator);
            if (records_next(records))
                *header = parse_header(records, candidate.separator, with_pools);
            return !records->failed;
        }
        /* A header in a comment counts only if rows, and no real header, come next. */
        bool has_commented_header = !first_missing(header);
        if (has_commented_header && !records->starts_with_hash && !records_blank(records)) {
            lines_unread(lines);
            return true;
        }
        if (complete || (!has_commented_header && candidate.known > header->known))
            *header = candidate;
    }
    return !lines->failed;
}

bool read_header(struct records *records, bool with_pools, struct header *header)
{
    const char *file = records->lines.name;
    if (!find_header(records, with_pools, header))
        return false;
    if (records->lines.number == 0)
        return fail_at(file, 1, "the file is empty; it needs a header such as id,lower,upper,size");
    if (header->known == 0)
        return fail_at(file, 1,
                       "no header found; name the columns, as in id,lower,upper,size, and "
                       "separate them with commas, semicolons or tabs");
    if (first_missing(header))
        return fail_at(file, header->line, "missing column: the header needs %s",
                       first_missing(header));
    if (header->clash[0] && header->clash[0] == header->clash[1])
        return fail_at(file, header->line, "column %s appears twice; remove or rename one",
                       header->clash[0]);
    if (header->clash[0])
        return fail_at(file, header->line,
                       "columns %s and %s both give the same thing; remove or rename one",
                       header->clash[0], header->clash[1]);
    records_set_separator(records, header->separator);
    return true;
}
