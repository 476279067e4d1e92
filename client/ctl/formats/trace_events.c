#include "client/ctl/formats/trace_events.h"

#include "client/ctl/base/message.h"
#include "client/ctl/base/number.h"
#include "client/ctl/base/room.h"
#include "client/ctl/formats/json_events.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define EVENT_START "  {"

enum {
    MAX_EVENTS = 16000000,
    MAX_NESTING = 200,
    MAX_NUMBER_LENGTH = 63,
    MAX_NAME_LENGTH = 127
};

enum field {
    TIME,
    DURATION,
    PROCESS,
    THREAD,
    BYTES,
    ADDRESS,
    DEVICE_TYPE,
    DEVICE_ID,
    NUMBER_COUNT,
    NAME = NUMBER_COUNT,
    CATEGORY,
    ARGUMENTS,
    EVENTS,
    OTHER
};

static const char *const field_names[OTHER] = {
    [TIME] = "ts",
    [DURATION] = "dur",
    [PROCESS] = "pid",
    [THREAD] = "tid",
    [BYTES] = "Bytes",
    [ADDRESS] = "Addr",
    [DEVICE_TYPE] = "Device Type",
    [DEVICE_ID] = "Device Id",
    [NAME] = "name",
    [CATEGORY] = "cat",
    [ARGUMENTS] = "args",
    [EVENTS] = "traceEvents",
};

struct reader {
    struct trace *trace;
    const char *name;
    size_t depth, list_depth; /* the latter is 0 outside the list of events */
    enum field field;         /* of the value that comes next */
    size_t first_skipped_line;

    /* The open event. Its name can come last, so its numbers wait as text. */
    size_t line;
    bool is_memory, is_operator, in_arguments;
    char event_name[MAX_NAME_LENGTH + 1];              /* empty if it is longer */
    char numbers[NUMBER_COUNT][MAX_NUMBER_LENGTH + 1]; /* empty if absent */
};

static bool equals(const struct json_event *event, const char *text)
{
    return event->length == strlen(text) && memcmp(event->text, text, event->length) == 0;
}

static enum field field_among(const struct json_event *key, enum field first, enum field last)
{
    for (enum field field = first; field <= last; field++)
        if (equals(key, field_names[field]))
            return field;
    return OTHER;
}

static enum field field_of(const struct reader *reader, const struct json_event *key)
{
    if (reader->list_depth == 0)
        return reader->depth == 1 ? field_among(key, EVENTS, EVENTS) : OTHER;
    if (reader->depth == reader->list_depth + 1) {
        enum field number = field_among(key, TIME, THREAD);
        return number != OTHER ? number : field_among(key, NAME, ARGUMENTS);
    }
    bool is_argument = reader->in_arguments && reader->depth == reader->list_depth + 2;
    return is_argument ? field_among(key, BYTES, DEVICE_ID) : OTHER;
}

static bool refuse_field(const struct reader *reader, enum field field)
{
    const char *text = reader->numbers[field];
    if (*text == '\0')
        return fail_at(reader->name, reader->line, "a [memory] event has no \"%s\"",
                       field_names[field]);
    return fail_at(reader->name, reader->line, "a [memory] event's \"%s\" is %s, not a %s",
                   field_names[field], quote(text).text,
                   field == TIME ? "number" : "whole number of 64 bits");
}

static bool read_time(const struct reader *reader, long double *time)
{
    char *end;
    *time = NAN;
    if (reader->numbers[TIME][0] == '\0')
        return true;
    *time = strtold(reader->numbers[TIME], &end);
    return (*end == '\0' && isfinite(*time)) || refuse_field(reader, TIME);
}

/* Leaves `value` alone if the field is absent. */
static bool read_integer(const struct reader *reader, enum field field, int64_t *value)
{
    const char *text = reader->numbers[field];
    if (*text == '\0')
        return field != BYTES || refuse_field(reader, field);
    char *end;
    errno = 0;
    /* An address can be written signed or not. */
    *value = field == ADDRESS ? (int64_t)strtoull(text, &end, 0) : strtoll(text, &end, 10);
    if (*end == '.')
        end += 1 + strspn(end + 1, "0");
    return (*end == '\0' && errno == 0 && (field == ADDRESS || *value > INT64_MIN)) ||
           refuse_field(reader, field);
}

static bool find_device(struct trace *trace, struct trace_device device, uint16_t *index)
{
    for (*index = 0; *index < trace->device_count; ++*index)
        if (trace->devices[*index].type == device.type && trace->devices[*index].id == device.id)
            return true;
    if (trace->device_count == MAX_DEVICES)
        return false;
    trace->devices[trace->device_count++] = device;
    return true;
}

bool trace_add(struct trace *trace, const char *name, struct trace_device device,
               struct memory_event event)
{
    if (!find_device(trace, device, &event.device))
        return fail_at(name, event.line, "too many devices; the limit is %d", MAX_DEVICES);
    if (trace->count == MAX_EVENTS)
        return fail_at(name, event.line,
                       "too many [memory] events; the limit is %s, so record fewer steps",
                       format_count(MAX_EVENTS).text);
    struct memory_event *events =
        make_room(trace->events, trace->count, &trace->capacity, sizeof event);
    if (!events)
        return false;
    event.step = (uint32_t)trace->count;
    trace->events = events;
    events[trace->count++] = event;
    trace->devices[event.device].allocations += event.bytes > 0;
    return true;
}

/* A hash, since older traces name their threads with strings. */
static uint32_t thread_of(const struct reader *reader)
{
    const char *process = reader->numbers[PROCESS], *thread = reader->numbers[THREAD];
    uLong hash = crc32_z(0, (const Bytef *)process, strlen(process) + 1);
    return (uint32_t)crc32_z(hash, (const Bytef *)thread, strlen(thread));
}

static bool keep_event(struct reader *reader)
{
    struct memory_event event = {.line = (uint32_t)reader->line,
                                 .thread = thread_of(reader),
                                 .has_address = reader->numbers[ADDRESS][0] != '\0'};
    struct trace_device device = {.id = -1};
    int64_t address = 0;
    if (!read_time(reader, &event.time) || !read_integer(reader, BYTES, &event.bytes) ||
        !read_integer(reader, ADDRESS, &address) ||
        !read_integer(reader, DEVICE_TYPE, &device.type) ||
        !read_integer(reader, DEVICE_ID, &device.id))
        return false;
    event.address = (uint64_t)address;
    return trace_add(reader->trace, reader->name, device, event);
}

static bool keep_operator(struct reader *reader)
{
    return operators_add(&reader->trace->operators, reader->event_name, thread_of(reader),
                         strtold(reader->numbers[TIME], NULL),
                         strtold(reader->numbers[DURATION], NULL));
}

static bool enter(struct reader *reader, const struct json_event *event)
{
    if (++reader->depth > MAX_NESTING)
        return fail_at(reader->name, event->line, "nested deeper than the limit, %d", MAX_NESTING);
    if (reader->list_depth == 0) {
        if (event->type == JSON_ARRAY && (reader->depth == 1 || reader->field == EVENTS))
            reader->list_depth = reader->depth;
    } else if (reader->depth == reader->list_depth + 1) {
        reader->line = event->line;
        reader->is_memory = reader->is_operator = false;
        reader->event_name[0] = '\0';
        for (int field = 0; field < NUMBER_COUNT; field++)
            reader->numbers[field][0] = '\0';
    } else if (reader->depth == reader->list_depth + 2) {
        reader->in_arguments = reader->field == ARGUMENTS;
    }
    return true;
}

static bool leave(struct reader *reader)
{
    if (reader->depth-- == reader->list_depth)
        reader->list_depth = 0;
    bool ends_event = reader->list_depth > 0 && reader->depth == reader->list_depth;
    if (ends_event && reader->is_memory)
        return keep_event(reader);
    return !ends_event || !reader->is_operator || keep_operator(reader);
}

static void keep_text(char *number, const struct json_event *event)
{
    bool fits = event->length <= MAX_NUMBER_LENGTH;
    size_t length = fits ? event->length : MAX_NUMBER_LENGTH;
    memcpy(number, event->text, length);
    number[length] = '\0';
    if (!fits)
        number[length - 1] = '?';
}

static void keep_name(struct reader *reader, const struct json_event *event)
{
    size_t length = event->length <= MAX_NAME_LENGTH ? event->length : 0;
    memcpy(reader->event_name, event->text, length);
    reader->event_name[length] = '\0';
    reader->is_memory = equals(event, "[memory]");
}

static bool on_event(void *context, const struct json_event *event)
{
    struct reader *reader = context;
    bool read = true;
    if (event->type == JSON_OBJECT || event->type == JSON_ARRAY)
        read = enter(reader, event);
    else if (event->type == JSON_END)
        read = leave(reader);
    else if (event->type == JSON_STRING && reader->field == NAME)
        keep_name(reader, event);
    else if (event->type == JSON_STRING && reader->field == CATEGORY)
        reader->is_operator = equals(event, "cpu_op") || equals(event, "Operator");
    else if (event->type != JSON_KEY && event->text && reader->field < NUMBER_COUNT)
        keep_text(reader->numbers[reader->field], event);
    reader->field = event->type == JSON_KEY ? field_of(reader, event) : OTHER;
    return read;
}

static bool is_line(const struct lines *lines, const char *text)
{
    return lines->length == strlen(text) && memcmp(lines->text, text, lines->length) == 0;
}

static bool line_has(const struct lines *lines, const char *text)
{
    return memmem(lines->text, lines->length, text, strlen(text)) != NULL;
}

static const char *refuse_damage(const struct reader *reader, size_t line, const char *place)
{
    say_at(reader->name, line, "not valid JSON %s; export or copy the trace again", place);
    return NULL;
}

/*
 * Kineto escapes neither names nor Windows paths, and writes inf and N/A bare. None of that is in a
 * memory event, so the rest of the event is passed over. Each starts on a line of its own.
 */
static const char *skip_event(void *context, struct lines *lines)
{
    struct reader *reader = context;
    size_t line = lines->number + 1;
    if (reader->depth == 0)
        return refuse_damage(reader, line, "after the closing brace");
    bool in_event = reader->list_depth > 0 && reader->depth > reader->list_depth;
    bool loses_memory = in_event && (reader->is_memory || *reader->numbers[BYTES]);
    bool has_ended = false;
    while (!loses_memory && lines_next(lines)) {
        if (lines->number > line && is_line(lines, EVENT_START)) {
            lines_unread(lines);
            has_ended = false;
            break;
        }
        loses_memory = line_has(lines, "\"[memory]\"") || line_has(lines, "\"Bytes\":");
        has_ended = lines->length > 0 ? is_line(lines, "}") : has_ended;
    }
    if (loses_memory)
        return refuse_damage(reader, line, "at a [memory] event");
    if (lines->failed)
        return NULL;
    if (reader->first_skipped_line == 0)
        reader->first_skipped_line = line;
    reader->depth = reader->list_depth = 0;
    return has_ended ? "{}" : "{\"traceEvents\":[";
}

static bool is_laid_out_by_kineto(const struct lines *lines)
{
    return strstr(lines->buffer, "\n" EVENT_START "\n    \"") ||
           strstr(lines->buffer, "\n" EVENT_START "\r\n    \"");
}

bool read_memory_events(struct trace *trace, struct lines *lines)
{
    /* Advice to set profile_memory would lead in circles here. */
    if (lines->buffer[lines->next] == '[' && strstr(lines->buffer, "\"pid\": \"CPU functions\""))
        return fail_at(lines->name, 0,
                       "PyTorch's legacy profiler wrote this trace, and it exports no [memory] "
                       "events; record it with torch.profiler.profile(profile_memory=True) in a "
                       "PyTorch for which torch.profiler.kineto_available() is true");
    struct reader reader = {.trace = trace, .name = lines->name, .field = OTHER};
    /* A bare list of events is laid out alike by other programs, and ends differently. */
    bool can_skip = is_laid_out_by_kineto(lines) && strstr(lines->buffer, "\"traceEvents\": [");
    if (!read_json_events(lines, (struct json_reader){on_event, can_skip ? skip_event : NULL,
                                                      &reader, .is_from_program = true}))
        return false;
    if (reader.first_skipped_line > 0)
        say_at(lines->name, reader.first_skipped_line,
               "note: skipped what is not valid JSON, first here; no [memory] event is in it");
    return true;
}
