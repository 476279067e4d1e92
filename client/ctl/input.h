/* A problem read from a file, with what is needed to blame a line and to write the file again. */
#pragma once

#include "client/ctl/message.h"

#include <memplan.h>

struct input_settings {
    uint64_t alignment;         /* holds for every buffer, besides its own; 0 for none */
    uint64_t default_alignment; /* otherwise, for buffers with no alignment or pin; 0 for none */
    bool needs_offsets, ignores_offsets;
};

/* A buffer as a file gives it. */
struct input_buffer {
    const char *id; /* NULL stands for its index */
    uint64_t size, lower, upper;
    uint64_t alignment, offset; /* or MEMPLAN_NONE */
    size_t line;
};

struct input_row {
    size_t line;
    uint64_t alignment;
};

/* Strings end to end, each with its NUL. */
struct strings {
    char *text;
    size_t size, capacity;
};

struct input {
    const char *name; /* for messages */
    struct input_settings settings;
    memplan_problem *problem;
    struct input_row *rows;
    size_t count, capacity;
    size_t pin_count;
    struct strings ids;
    struct strings gaps; /* if has_gaps: a CSV cell for each buffer, with half-open ends */
    bool has_alignments, has_gaps;
};

/* Reads the file, or stdin for "-". The input needs input_clear even after a failure. */
bool input_read(struct input *input, const char *path, struct input_settings settings);
void input_clear(struct input *input);
#define AUTO_INPUT __attribute__((cleanup(input_clear))) struct input

/* Says an error about the input's problem, at the line to blame, and returns its exit status. */
enum exit_status input_report_error(const struct input *input, const memplan_error *error);

/* For the readers of formats. */
bool input_add(struct input *input, const struct input_buffer *buffer);
/* Appends bytes to input->ids or input->gaps. */
bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size);
