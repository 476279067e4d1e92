#include "client/ctl/formats/json_events.h"

#include "client/ctl/base/message.h"

#include <stdint.h>
#include <string.h>
#include <yajl/yajl_parse.h>

struct source {
    struct lines *lines; /* its text is the block being parsed */
    yajl_handle parser;
    struct json_reader reader;
    size_t line, next_break; /* the line that ends at that byte of the block */
    char last;               /* of the block before */
    size_t silent_bytes;     /* in whole blocks, since the last event */
};

static const char *skip_blanks_and_comments(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *end = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\r\n");
        else
            return at;
    }
}

/* A list of objects or a fenced block is no graph, but needs a message about JSON, not CSV. */
bool looks_like_json(const struct lines *lines)
{
    const char *at = skip_blanks_and_comments(lines->buffer + lines->next);
    if (strncmp(at, "```", 3) == 0)
        at = skip_blanks_and_comments(at + strcspn(at, "\r\n"));
    return *at == '{' || (*at == '[' && *skip_blanks_and_comments(at + 1) == '{');
}

/* The byte before `end` in the block. */
static char byte_before(const struct source *source, size_t end)
{
    return *(end > 0 ? &source->lines->text[end - 1] : &source->last);
}

static size_t find_break(const struct source *source, size_t from)
{
    return from + strcspn(source->lines->text + from, "\r\n");
}

static void count_lines(struct source *source, size_t end)
{
    const struct lines *lines = source->lines;
    for (size_t at; (at = source->next_break) < end && at < lines->length;) {
        source->line +=
            lines->text[at] == '\r' || (lines->text[at] == '\n' && byte_before(source, at) != '\r');
        source->next_break = find_break(source, at + 1);
    }
}

static inline int emit(void *context, enum json_type type, const void *text, size_t length)
{
    struct source *source = context;
    size_t consumed = yajl_get_bytes_consumed(source->parser);
    if (source->next_break < consumed) /* spares most events the call */
        count_lines(source, consumed);
    source->silent_bytes = 0;
    return source->reader.handle(source->reader.context,
                                 &(struct json_event){type, text, length, source->line});
}

static int on_null(void *source)
{
    return emit(source, JSON_NULL, NULL, 0);
}

static int on_flag(void *source, int value)
{
    (void)value;
    return emit(source, JSON_FLAG, NULL, 0);
}

static int on_number(void *source, const char *text, size_t length)
{
    return emit(source, JSON_NUMBER, text, length);
}

static int on_string(void *source, const unsigned char *text, size_t length)
{
    return emit(source, JSON_STRING, text, length);
}

static int on_key(void *source, const unsigned char *text, size_t length)
{
    return emit(source, JSON_KEY, text, length);
}

static int on_object(void *source)
{
    return emit(source, JSON_OBJECT, NULL, 0);
}

static int on_array(void *source)
{
    return emit(source, JSON_ARRAY, NULL, 0);
}

static int on_end(void *source)
{
    return emit(source, JSON_END, NULL, 0);
}

/* yajl's own words mislead for the mistakes that are made by hand. */
static const char *explain(const char *cause, char last)
{
    if (strstr(cause, "UTF8"))
        return "a string is not valid UTF-8; save the file in UTF-8";
    if (strstr(cause, "trailing garbage"))
        return "there is more after the closing brace; a file holds one JSON value";
    if ((last == ']' && strstr(cause, "unallowed token")) ||
        (last == '}' && strstr(cause, "invalid object key")))
        return "a comma or a value is out of place before the closing bracket";
    if (last == '`')
        return "remove the Markdown fence (```) around it";
    if (last == '\'' || (unsigned char)last >= 0x80)
        return "JSON takes only plain double quotes (\") and plain spaces";
    if (strstr(cause, "invalid char in json text"))
        return "a word without quotes, such as NaN or None, or a stray character";
    return cause;
}

static bool fail_syntax(struct source *source)
{
    size_t consumed = yajl_get_bytes_consumed(source->parser);
    count_lines(source, consumed);
    char *cause = (char *)yajl_get_error(source->parser, 0, NULL, 0);
    if (!cause)
        return fail_allocation();
    cause[strcspn(cause, "\n")] = '\0';
    say_at(source->lines->name, source->line, "not valid JSON: %s",
           explain(cause, byte_before(source, consumed)));
    yajl_free_error(source->parser, (unsigned char *)cause);
    return false;
}

/* In place of any parser so far. */
static bool start_parser(struct source *source)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_flag,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    yajl_handle parser = yajl_alloc(&callbacks, NULL, source);
    if (!parser)
        return fail_allocation();
    yajl_config(parser, yajl_allow_comments, !source->reader.is_from_program);
    yajl_config(parser, yajl_dont_validate_strings, source->reader.is_from_program);
    if (source->parser)
        yajl_free(source->parser);
    source->parser = parser;
    return true;
}

static bool resume(struct source *source)
{
    struct lines *lines = source->lines;
    size_t consumed = yajl_get_bytes_consumed(source->parser);
    count_lines(source, consumed);
    lines_return_to(lines, consumed, source->line);
    const char *opening = source->reader.resume(source->reader.context, lines);
    if (!opening || !start_parser(source))
        return false;
    source->line = lines->number + 1;
    source->last = '\n';
    source->next_break = SIZE_MAX;
    return yajl_parse(source->parser, (const unsigned char *)opening, strlen(opening)) ==
           yajl_status_ok;
}

static bool parse(struct source *source)
{
    struct lines *lines = source->lines;
    while (lines_next_block(lines)) {
        source->next_break = find_break(source, 0);
        source->silent_bytes += lines->length;
        yajl_status status =
            yajl_parse(source->parser, (const unsigned char *)lines->text, lines->length);
        if (status == yajl_status_error && source->reader.resume) {
            if (!resume(source))
                return false;
            continue;
        }
        if (status != yajl_status_ok)
            return status == yajl_status_error && fail_syntax(source);
        /* yajl would hold an endless string whole, and scan it again for each block. */
        if (source->silent_bytes > MAX_LINE_BYTES)
            return fail_at(lines->name, source->line,
                           "a string, a comment or a blank is longer than the limit, 1 MiB");
        count_lines(source, lines->length);
        source->last = byte_before(source, lines->length);
    }
    if (lines->failed)
        return false;
    yajl_status status = yajl_complete_parse(source->parser);
    if (status == yajl_status_error)
        return fail_at(lines->name, source->line - (source->last == '\n'),
                       "the file ends too early: it is cut short, or a bracket is not closed");
    return status == yajl_status_ok;
}

bool read_json_events(struct lines *lines, struct json_reader reader)
{
    struct source source = {.lines = lines, .reader = reader, .line = 1};
    if (!start_parser(&source))
        return false;
    bool read = parse(&source);
    yajl_free(source.parser);
    return read;
}
