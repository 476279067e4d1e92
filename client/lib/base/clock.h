/* The monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MP_NS_PER_MS UINT64_C(1000000)
#define MP_NS_PER_SECOND (1000 * MP_NS_PER_MS)

static inline uint64_t mp_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * MP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t mp_now_ms(void)
{
    return mp_now_ns() / MP_NS_PER_MS;
}
