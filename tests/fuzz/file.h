/* Reads bytes as memplanctl reads a file of problems. */
#pragma once

#include "tests/fuzz/fuzz.h"

#include "client/ctl/formats/csv_format.h"

typedef bool format_reader(struct input *input, struct records *records);

static inline int fuzz_file(const uint8_t *data, size_t size, format_reader *read)
{
    if (size == 0)
        return -1;
    /* The size stands in for --align, so that seeds can be ordinary files. */
    struct input input = {.name = "input",
                          .settings = {.alignment = size % 4 == 0 ? 48 : 0},
                          .problem = memplan_problem_new()};
    FILE *stream = stream_of(data, size);
    struct records *records = records_open(input.name, stream);
    if (records) {
        if (lines_check_text(&records->lines))
            read(&input, records);
        records_close(records);
    }
    fclose(stream);
    input_clear(&input);
    return 0;
}
