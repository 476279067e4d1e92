/* A graph's ops in the order of their steps, and which of them write and read each buffer. */
#pragma once

#include "client/ctl/report/picture.h"

struct op_list {
    const char **ids, **types; /* the first is step 1; a type may be NULL */
    size_t count;
    uint32_t *uses; /* what the buffers' own point into */
};

/* Sets the uses of the picture's buffers. It needs op_list_clear even after a failure. */
bool op_list_find(struct op_list *ops, struct picture *picture, const struct input *input);
void op_list_clear(struct op_list *ops);
