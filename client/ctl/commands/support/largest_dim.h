/* --dim NAME=max: the largest value at which a model fits the capacity. */
#pragma once

#include "client/ctl/formats/input.h"

/* The settings of the input that is read point into this, so it must not move. */
struct largest_dim {
    const char *dims[MAX_DIMS]; /* as they were given, but with `setting` in place of NAME=max */
    char *name, *setting;       /* NULL if no dim is max */
    uint64_t value;
    memplan_plan *plan; /* that fits; NULL if even the least value does not */
};

struct dim_goal {
    size_t index; /* of NAME=max among the settings' dims */
    uint64_t capacity;
    memplan_connection *connection;
    memplan_options *options; /* with that capacity */
};

/*
 * As input_read, at the largest value that fits; or else at the least that is valid, so that
 * planning it says why not. `dim` needs largest_dim_clear even after a failure.
 */
enum exit_status read_at_largest_dim(struct input *input, struct largest_dim *dim, const char *path,
                                     struct input_settings settings, struct dim_goal goal);
void largest_dim_clear(struct largest_dim *dim);
