/* What a picture is made of. */
#pragma once

#include <stdint.h>

#define NO_BUFFER UINT32_MAX

struct picture_buffer {
    const char *id;
    const char *label; /* or NULL */
    uint64_t size, lower, upper;
    uint64_t offset;           /* MEMPLAN_NONE for an external tensor */
    uint64_t missed_alignment; /* 0 if its offset is aligned */
    /* Each may be NO_BUFFER: what it is a view of, is overwritten by, and collides with. */
    uint32_t base, heir, rival;
    uint32_t collision_column;
    uint32_t window_count;
};

/* A rectangle. Gaps, windows and hand-overs split a buffer into several. */
struct piece {
    uint64_t lower, upper, bottom, top;
    uint32_t first, end; /* the columns of lower and upper */
    uint32_t buffer;
};
