/* What kind of file this is. The content tells, since stdin has no name. */
#pragma once

#include "client/ctl/formats/lines.h"

enum format {
    FORMAT_CSV,
    FORMAT_GRAPH,
    FORMAT_TRACE,
    FORMAT_SNAPSHOT,
    FORMAT_ONNX,
    FORMAT_TFLITE,
};

/* Takes a file of which no line has been read. Refuses one whose name promises another format. */
bool detect_format(const struct lines *lines, enum format *format);
/* Such as "an ONNX model". */
const char *describe_format(enum format format);

/* In any case, and given without its dot. */
bool has_extension(const char *path, const char *extension);

static inline bool is_model(enum format format)
{
    return format == FORMAT_ONNX || format == FORMAT_TFLITE;
}
