/* cmocka and seeded numbers, for the tests that need no daemon. */
#pragma once

#include "proto/array.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* The same numbers on every machine. The high bits of this generator are the good ones. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*seed >> 32) * limit) >> 32);
}

/* Small numbers are as likely as large ones, so that every width of encoding comes up. */
static inline uint64_t random_of_bits(uint64_t *seed, unsigned most_bits)
{
    uint64_t number = (uint64_t)random_below(seed, UINT32_MAX) << 32;
    number |= random_below(seed, UINT32_MAX);
    return number >> (63 - random_below(seed, most_bits));
}
