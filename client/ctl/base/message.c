#include "client/ctl/base/message.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

void print_escaped(FILE *stream, const char *text)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    while (at < end) {
        ucs4_t character;
        int length = u8_mbtoucr(&character, at, (size_t)(end - at));
        if (length > 0 && !uc_is_cntrl(character) && !uc_is_property_bidi_control(character)) {
            fwrite(at, 1, (size_t)length, stream);
            at += length;
        } else {
            fprintf(stream, "\\x%02x", *at++);
        }
    }
}

static struct {
    FILE *stream;
    char *text;
    size_t size;
} held;

void hold_messages(void)
{
    held.text = NULL;
    held.stream = open_memstream(&held.text, &held.size);
}

char *take_messages(void)
{
    if (held.stream)
        fclose(held.stream);
    held.stream = NULL;
    return held.text;
}

void say_again(const char *messages)
{
    if (messages)
        fputs(messages, stderr);
}

void say_at(const char *file, size_t line, const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    FILE *stream = held.stream ? held.stream : stderr;
    if (line == 0)
        fputs("memplanctl: ", stream);
    if (file) {
        print_escaped(stream, file);
        if (line > 0)
            fprintf(stream, ":%zu", line);
        fputs(": ", stream);
    }
    print_escaped(stream, text);
    fputc('\n', stream);
}

struct quoted quote(const char *text)
{
    struct quoted quoted;
    size_t length = strnlen(text, sizeof quoted.text - sizeof "\"...\"");
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    snprintf(quoted.text, sizeof quoted.text, "\"%.*s%s\"", (int)length, text,
             text[length] ? "..." : "");
    return quoted;
}

enum exit_status exit_status_of(const memplan_error *error)
{
    switch (memplan_error_code(error)) {
    case MEMPLAN_NO_FIT:
    case MEMPLAN_MISPLACED:
        return EXIT_REFUTED;
    case MEMPLAN_UNDECIDED:
        return EXIT_UNDECIDED;
    default:
        return EXIT_ERROR;
    }
}

enum exit_status report_error(const memplan_error *error)
{
    say("%s", memplan_error_message(error));
    return exit_status_of(error);
}
