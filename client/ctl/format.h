/* What kind of file this is. The content tells, since stdin has no name. */
#pragma once

#include "client/ctl/lines.h"

enum format {
    FORMAT_CSV,
    FORMAT_GRAPH,
    FORMAT_TRACE,
    FORMAT_ONNX,
    FORMAT_TFLITE,
};

/* Takes a file of which no line has been read. Refuses one whose name promises another format. */
bool detect_format(const struct lines *lines, enum format *format);
/* Such as "an ONNX model". */
const char *describe_format(enum format format);

static inline bool is_model(enum format format)
{
    return format == FORMAT_ONNX || format == FORMAT_TFLITE;
}
