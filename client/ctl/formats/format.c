#include "client/ctl/formats/format.h"

#include "client/ctl/base/message.h"
#include "client/ctl/formats/foreign.h"
#include "client/ctl/formats/json_events.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

const char *describe_format(enum format format)
{
    static const char *const descriptions[] = {
        [FORMAT_CSV] = "a CSV",
        [FORMAT_GRAPH] = "a graph in JSON",
        [FORMAT_TRACE] = "a profiler trace",
        [FORMAT_SNAPSHOT] = "a pickle",
        [FORMAT_ONNX] = "an ONNX model",
        [FORMAT_TFLITE] = "a TFLite model",
    };
    return descriptions[format];
}

static bool has_key(const struct lines *lines, const char *quoted)
{
    for (const char *at = lines->buffer; (at = strstr(at, quoted));) {
        at += strlen(quoted);
        if (at[strspn(at, " \t\r\n")] == ':')
            return true;
    }
    return false;
}

static enum format format_of_content(const struct lines *lines)
{
    if (lines_have_at(lines, 4, "TFL3") && memchr(lines->buffer, '\0', 4))
        return FORMAT_TFLITE;
    /* Protobuf has no magic number. This is the tag of ir_version, and starts no text. */
    if (lines_have_at(lines, 0, "\x08"))
        return FORMAT_ONNX;
    if (lines_have_at(lines, 0, "\x80") && lines->buffer[1] >= 2 && lines->buffer[1] <= 5)
        return FORMAT_SNAPSHOT;
    if (!looks_like_json(lines))
        return FORMAT_CSV;
    /* A trace's events can start beyond what has been read, or be the whole file. */
    bool is_trace = has_key(lines, "\"traceEvents\"") || has_key(lines, "\"schemaVersion\"") ||
                    has_key(lines, "\"ph\"");
    return is_trace ? FORMAT_TRACE : FORMAT_GRAPH;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

/* With or without ".gz" after it. */
static bool is_named(const char *name, const char *extension)
{
    char bare[PATH_MAX];
    size_t length = strlen(name) - (has_extension(name, "gz") ? strlen(".gz") : 0);
    snprintf(bare, sizeof bare, "%.*s", (int)length, name);
    return has_extension(bare, extension);
}

bool detect_format(const struct lines *lines, enum format *format)
{
    const char *name = lines->name;
    *format = format_of_content(lines);
    const char *foreign = explain_foreign(lines);
    if (foreign)
        return fail_at(name, 0, "%s", foreign);
    if (is_model(*format) && (is_named(name, "csv") || is_named(name, "json")))
        return fail_at(name, 0, "the name says text, but this starts like %s; rename it",
                       describe_format(*format));
    enum format promised = is_named(name, "onnx")     ? FORMAT_ONNX
                           : is_named(name, "tflite") ? FORMAT_TFLITE
                                                      : *format;
    if (promised == *format)
        return true;
    if (*format != FORMAT_CSV)
        return fail_at(name, 0, "the name says %s, but this is %s; rename it",
                       describe_format(promised), describe_format(*format));
    return fail_at(name, 0, "the name says %s, but %s", describe_format(promised),
                   lines->filled > 0 ? "it does not start like one" : "the file is empty");
}
