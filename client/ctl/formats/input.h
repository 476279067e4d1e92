/* A problem read from a file, with what is needed to blame a line and to write the file again. */
#pragma once

#include "client/ctl/base/message.h"
#include "client/ctl/formats/elements.h"
#include "client/ctl/formats/format.h"
#include "client/ctl/formats/kind_list.h"
#include "client/ctl/formats/pool_list.h"

#include <memplan.h>
#include <stdlib.h>
#include <string.h>

/* What one message to the daemon can hold. */
#define MAX_STRINGS_BYTES ((size_t)128 << 20)
#define MAX_DIMS 1024
#define IGNORED_WITHOUT_POOLS "is ignored without --pool NAME[=BYTES]: all buffers share one memory"

struct input_settings {
    uint64_t alignment;         /* holds for every buffer, besides its own; 0 for none */
    uint64_t default_alignment; /* otherwise, for buffers with no alignment or pin; 0 for none */
    memplan_order order;
    bool overrides_order, needs_offsets, ignores_offsets;
    bool prefers_offsets; /* of a model that has them, to its graph */
    struct pool_list pools;
    struct kind_list kinds;
    bool defers_pools; /* the caller will call input_declare_pools */

    /* For models and traces. */
    bool in_place, overlaps, fuses_qdq;
    const char *const *dims;
    size_t dim_count;               /* at most MAX_DIMS */
    const char *signature, *device; /* or NULL */
};

/* A buffer as a file gives it. */
struct input_buffer {
    const char *id; /* NULL stands for its index */
    uint64_t size, lower, upper;
    uint64_t alignment, offset; /* or MEMPLAN_NONE */
    size_t line;
    uint64_t element_size; /* or 0; unlike the alignment, it adds to the default */
};

struct input_row {
    size_t line;
    uint64_t alignment;
    uint64_t size, lower, upper, offset; /* not for a graph */
    const char *pool;                    /* a name in the settings' pools, or NULL if it is free */
    uint64_t accesses;                   /* or MEMPLAN_NONE */
    uint64_t element_size; /* of a tensor; its alignment includes it once the graph is read */
};

/* Strings end to end, each with its NUL. */
struct strings {
    char *text;
    size_t size, capacity;
};

static inline bool strings_append(struct strings *strings, const char *text, size_t size)
{
    size_t needed = strings->size + size;
    if (size == 0)
        return true;
    if (needed > strings->capacity) {
        char *grown = realloc(strings->text, 2 * needed);
        if (!grown)
            return fail_allocation();
        strings->text = grown;
        strings->capacity = 2 * needed;
    }
    memcpy(strings->text + strings->size, text, size);
    strings->size = needed;
    return true;
}

struct numbers {
    uint64_t *items;
    size_t count, capacity;
};

bool numbers_append(struct numbers *numbers, uint64_t number);

struct input {
    const char *name; /* for messages */
    enum format format;
    FILE *model, *imported; /* for a model: the file, and what its importer made of it */
    struct element_list elements;
    struct input_settings settings;
    memplan_problem *problem;
    /* If the rows are an offline plan whose outputs overlap inputs: the graph that it is for. */
    memplan_problem *unplaced;
    struct input_row *rows;
    size_t count, capacity;
    size_t pin_count;
    struct strings ids;
    struct strings gaps; /* if has_gaps: a CSV cell for each buffer, with half-open ends */
    bool has_alignments, has_element_alignments, has_gaps;
    bool names_pools, has_accesses; /* in any row */

    bool is_graph; /* then the rows are its tensors */
    memplan_order order;
    uint64_t graph_alignment; /* of buffers that have none of their own */
    bool ties_offsets;        /* by a chain or an aligned view */
    bool permits_overlaps;
    size_t op_count, workspace_count;
    struct numbers workspace_alignments;
    struct strings types;       /* of the ops that have one */
    struct numbers type_starts; /* for each op, a place in types or MEMPLAN_NONE */
};

void input_clear(struct input *input);

/* Under such an order, lifetimes do not tell which buffers may share bytes. */
static inline bool runs_at_once(const struct input *input)
{
    return input->order == MEMPLAN_ORDER_STREAMS || input->order == MEMPLAN_ORDER_ANY;
}

static inline bool has_pools(const struct input *input)
{
    return input->settings.pools.count > 0;
}

/* The type of the op at this place in the graph, which is its index in a plan too; or NULL. */
const char *input_op_type(const struct input *input, size_t op);
/* For a plan's buffer that is no view. */
uint64_t input_alignment(const struct input *input, size_t index);

/* A view has no row in a CSV, so what it requires goes to its base. */
void input_pass_pools_to_bases(struct input *input, const memplan_plan *plan);
/* Until this call, the problem has one memory. */
void input_declare_pools(struct input *input);

/* Says an error about the input's problem, at the line to blame. */
void input_blame(const struct input *input, const memplan_error *error);

/* 0 for a model, since the lines would be those of its importer's text. */
static inline size_t input_line(const struct input *input, size_t line)
{
    return input->model ? 0 : line;
}

/* For the readers of formats. */
bool input_add(struct input *input, const struct input_buffer *buffer);
/* Notes a buffer that the caller adds to the problem. */
bool input_add_row(struct input *input, const char *id, struct input_row row);
/* These two are for the latest row. Without --pool, a pool gets a note and changes nothing. */
bool input_set_pool(struct input *input, const char *name);
void input_set_accesses(struct input *input, uint64_t accesses);
/* Makes an alignment that the file gives a multiple of --align too. */
bool input_align(const struct input *input, size_t line, uint64_t *alignment);
/* Appends bytes to input->ids or input->gaps. */
bool input_keep(const struct input *input, struct strings *strings, const char *text, size_t size);
