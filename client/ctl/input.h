/* A problem read from a file, with what is needed to blame a line and to write the file again. */
#pragma once

#include "client/ctl/arguments.h"
#include "client/ctl/message.h"

#include <memplan.h>

/* What one message to the daemon can hold. */
#define MAX_STRINGS_BYTES ((size_t)128 << 20)

struct input_settings {
    uint64_t alignment;         /* holds for every buffer, besides its own; 0 for none */
    uint64_t default_alignment; /* otherwise, for buffers with no alignment or pin; 0 for none */
    memplan_order order;
    bool overrides_order, needs_offsets, ignores_offsets;
};

/* From --align, --order and --ignore-offsets. */
struct input_settings input_settings_of(const struct arguments *arguments);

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

    bool is_graph; /* then the rows are its tensors */
    memplan_order order;
    size_t op_count, workspace_count;
};

/* Reads the file, or stdin for "-". The input needs input_clear even after a failure. */
enum exit_status input_read(struct input *input, const char *path, struct input_settings settings);
void input_clear(struct input *input);
#define AUTO_INPUT __attribute__((cleanup(input_clear))) struct input

/* Under such an order, lifetimes do not tell which buffers may share bytes. */
static inline bool runs_at_once(const struct input *input)
{
    return input->order == MEMPLAN_STREAMS || input->order == MEMPLAN_ANY;
}

/* Says an error about the input's problem, at the line to blame, and returns its exit status. */
enum exit_status input_report_error(const struct input *input, const memplan_error *error);

/* For the readers of formats. */
bool input_add(struct input *input, const struct input_buffer *buffer);
/* Notes a buffer that the caller adds to the problem. */
bool input_add_row(struct input *input, const char *id, struct input_row row);
/* Makes an alignment that the file gives a multiple of --align too. */
bool input_align(const struct input *input, size_t line, uint64_t *alignment);
bool strings_append(struct strings *strings, const char *text, size_t size);
/* Appends bytes to input->ids or input->gaps. */
bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size);
