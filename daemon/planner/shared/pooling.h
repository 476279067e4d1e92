/* The pools of a problem or graph, and what each of its buffers asks of them. */
#pragma once

#include "proto/pools.h"

struct pooling {
    const struct mp_pools *pools;
    const uint8_t *required;  /* per buffer: its pool, or MP_NO_POOL */
    const uint64_t *accesses; /* per buffer; MP_NONE for the default */
};
