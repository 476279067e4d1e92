/* Random numbers and a logarithm that are the same on every machine, as libm's are not. */
#pragma once

#include <stdint.h>
#include <string.h>

struct random {
    uint64_t state;
};

/* Uniform in [0, 1), from the SplitMix64 generator. */
static inline double random_uniform(struct random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static inline uint32_t random_below(struct random *random, uint32_t count)
{
    return (uint32_t)(random_uniform(random) * count);
}

/* Within 0.01 of log2, for a positive number. */
static inline double rough_log2(double number)
{
    enum {
        MANTISSA_BITS = 52,
        EXPONENT_BIAS = 1023
    };
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    double fraction = (double)(bits & (((uint64_t)1 << MANTISSA_BITS) - 1)) * 0x1p-52;
    return (double)(bits >> MANTISSA_BITS) - EXPONENT_BIAS + fraction +
           0.3466 * fraction * (1 - fraction);
}
