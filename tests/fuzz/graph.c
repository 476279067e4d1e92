#include "tests/fuzz/file.h"

#include "client/ctl/formats/graph_format.h"
#include "client/ctl/formats/json_events.h"

static bool read_json(struct input *input, struct records *records)
{
    input->is_graph = looks_like_json(&records->lines);
    return input->is_graph && read_graph(input, &records->lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_file(data, size, read_json);
}
