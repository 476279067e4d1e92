/* What a picture is made of. */
#pragma once

#include <stdint.h>

#define NO_BUFFER UINT32_MAX

/* By the op at that place in the sequence. data.js reads these too. */
#define USE(position, is_written) ((position) << 1 | (is_written))

/* Bytes that two buffers both need in the same columns. */
struct collision {
    uint64_t bottom, top;
    uint32_t first, end;
};

struct picture_buffer {
    const char *id;
    const char *label; /* or NULL */
    const char *gaps;  /* as in a CSV, with half-open ends; or NULL */
    uint64_t size, lower, upper;
    uint64_t offset;           /* MEMPLAN_NONE for an external tensor */
    uint64_t missed_alignment; /* 0 if its offset is aligned */
    /* Each may be NO_BUFFER: what it is a view of, is overwritten by, and collides with. */
    uint32_t base, heir, rival;
    struct collision collision; /* with its rival */
    uint32_t use_count, *uses;  /* in the order of their ops */
};

/* A rectangle. Gaps, windows and hand-overs split a buffer into several. */
struct piece {
    uint64_t lower, upper, bottom, top;
    uint32_t first, end; /* the columns of lower and upper */
    uint32_t buffer;
};
