/*
 * The pages after a graph region's buffers, in which clients keep its run. At every reserve the
 * daemon clears them and writes the header. It never reads them.
 */
#pragma once

#include <stdint.h>

#define MP_COUNTS_MAGIC 0x6e75726dU /* "mrun" */
#define MP_COUNTS_VERSION 1U
#define MP_COUNTS_FIXED_SIZE 2048U

struct mp_counts_header {
    uint32_t magic, version;
    uint32_t op_count, buffer_count;
};

/* Before rounding up to pages. The fixed part includes the header. */
static inline uint64_t mp_counts_size(uint64_t op_count, uint64_t buffer_count)
{
    return MP_COUNTS_FIXED_SIZE + 4 * op_count + 4 * buffer_count;
}
