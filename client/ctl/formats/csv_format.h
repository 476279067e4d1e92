/* Problems and plans as CSV. docs/cli.md describes the format. */
#pragma once

#include "client/ctl/formats/csv_records.h"
#include "client/ctl/formats/input.h"

#include <string.h>

bool read_csv(struct input *input, struct records *records);
bool write_plan_csv(FILE *stream, const struct input *input, const memplan_plan *plan);
/* An input that is not a graph, as it was read. */
void write_problem_csv(FILE *stream, const struct input *input);
/* A graph's buffers without their offsets. Those that hand their bytes on in place are one row. */
bool write_lifetimes_csv(FILE *stream, const struct input *input, const memplan_plan *plan);

/*
 * A spreadsheet would run such a cell, so the writer puts an apostrophe before it and the reader
 * takes one off. Apostrophes that are already there are looked past, so every id comes back.
 */
static inline bool looks_like_formula(const char *text)
{
    while (*text == '\'')
        text++;
    return *text != '\0' && strchr("=+-@\t\r", *text);
}
