#include "tests/fuzz/file.h"

#include "client/ctl/formats/trace_format.h"

static bool read_lines_as_trace(struct input *input, struct records *records)
{
    input->format = lines_have_at(&records->lines, 0, "\x80") ? FORMAT_SNAPSHOT : FORMAT_TRACE;
    return read_trace(input, &records->lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_file(data, size, read_lines_as_trace);
}
