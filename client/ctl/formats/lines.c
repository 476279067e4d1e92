#include "client/ctl/formats/lines.h"

#include "client/ctl/base/message.h"
#include "client/ctl/formats/unzip.h"

#include <string.h>

static bool refill(struct lines *lines)
{
    size_t kept = lines->filled - lines->next;
    memmove(lines->buffer, lines->buffer + lines->next, kept);
    lines->next = 0;
    lines->filled =
        kept + fread(lines->buffer + kept, 1, sizeof lines->buffer - 1 - kept, lines->stream);
    lines->buffer[lines->filled] = '\0';
    return !ferror(lines->stream) || fail_reading(lines->name);
}

static bool starts_with(const struct lines *lines, const char *mark)
{
    return strncmp(lines->buffer, mark, strlen(mark)) == 0;
}

/* Without a byte-order mark, UTF-16 shows in ASCII letters that alternate with NULs. */
static bool is_utf16(const struct lines *lines)
{
    const char *start = lines->buffer;
    return starts_with(lines, "\xff\xfe") || starts_with(lines, "\xfe\xff") ||
           (lines->filled >= 4 && !start[0] != !start[1] && !start[0] == !start[2] &&
            !start[1] == !start[3]);
}

bool lines_start(struct lines *lines, const char *name, FILE *stream)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    lines->name = name;
    lines->stream = stream;
    if (!refill(lines))
        return false;
    if (starts_with(lines, byte_order_mark))
        lines->next = strlen(byte_order_mark);
    return true;
}

bool lines_have_at(const struct lines *lines, size_t position, const char *mark)
{
    size_t length = strlen(mark);
    return lines->filled >= position + length &&
           memcmp(lines->buffer + position, mark, length) == 0;
}

bool lines_check_text(const struct lines *lines)
{
    const char *name = lines->name;
    if (is_utf16(lines))
        return fail_at(name, 1, "the file is UTF-16; save it as CSV or JSON in UTF-8");
    if (starts_with(lines, "PK\3\4"))
        return fail_at(name, 1,
                       "the file is a workbook or a zip archive; save a workbook as CSV in UTF-8, "
                       "and unzip an archive");
    if (starts_with(lines, "\x1f\x8b"))
        return fail_at(name, 1, "the file is gzipped twice; unpack it once with gunzip");
    return true;
}

/* Afterwards the line and its whole ending are in the buffer. */
static bool measure_line(struct lines *lines)
{
    lines->length = strcspn(lines->buffer + lines->next, "\r\n");
    if (lines->next + lines->length + 1 >= lines->filled && !feof(lines->stream)) {
        if (!refill(lines))
            return false;
        lines->length = strcspn(lines->buffer, "\r\n");
    }
    size_t end = lines->next + lines->length;
    if (lines->length > MAX_LINE_BYTES)
        return fail_at(lines->name, lines->number + 1, "the line is longer than the limit, 1 MiB");
    if (end < lines->filled && lines->buffer[end] == '\0')
        return fail_at(lines->name, lines->number + 1,
                       "a NUL byte, so this is not a text file; save it as CSV in UTF-8");
    return true;
}

bool lines_next(struct lines *lines)
{
    lines->failed = lines->failed || !measure_line(lines);
    if (lines->failed || lines->next == lines->filled)
        return false;
    lines->text = lines->buffer + lines->next;
    const char *end = lines->text + lines->length;
    lines->ending_length = end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0';
    lines->next += lines->length + lines->ending_length;
    lines->number++;
    return true;
}

bool lines_next_block(struct lines *lines)
{
    if (lines->next == lines->filled && !feof(lines->stream))
        lines->failed = !refill(lines);
    lines->text = lines->buffer + lines->next;
    lines->length = lines->filled - lines->next;
    lines->next = lines->filled;
    return !lines->failed && lines->length > 0;
}

void lines_return_to(struct lines *lines, size_t position, size_t number)
{
    lines->next = (size_t)(lines->text - lines->buffer) + position;
    lines->number = number - 1;
}

void lines_unread(struct lines *lines)
{
    lines_return_to(lines, 0, lines->number);
}
