/* A verified plan, encoded already so that replies cost the loop nothing. It never changes. */
#pragma once

#include "proto/limits.h"
#include "proto/writer.h"

enum {
    DIGEST_BYTES = (MP_KEY_SIZE - 1) / 2
};

struct encoded_plan {
    char id[MP_KEY_SIZE];
    uint64_t peak, buffer_count;
    uint64_t alignment; /* that a region's base must have */
    bool is_graph, has_pools;
    uint64_t op_count;

    /* Keys and values of a map: those of a `plan` reply, then the rest of an `attach` reply. */
    struct mp_writer wire;
    struct excerpt {
        size_t size;
        unsigned keys;
    } for_plan, for_attach;
};

/* What one search learnt about a plan. Another may find the same offsets and know less. */
struct verdict {
    uint64_t bound;
    bool optimal;
    char strategy[32];
    uint64_t spill_bound; /* if it has pools */
};
