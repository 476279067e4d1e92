/* Arithmetic on sizes and offsets. A checked problem, or the budget, keeps it from overflowing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The difference, or 0 if nothing is left. */
static inline uint64_t surplus(uint64_t have, uint64_t need)
{
    return have > need ? have - need : 0;
}

static inline uint64_t align_up(uint64_t offset, uint64_t alignment)
{
    if ((alignment & (alignment - 1)) == 0)
        return (offset + alignment - 1) & ~(alignment - 1);
    return (offset + alignment - 1) / alignment * alignment;
}

/* The leaves of the smallest complete binary tree that holds `count` items. */
static inline size_t leaves_for(size_t count)
{
    size_t leaves = 1;
    while (leaves < count)
        leaves *= 2;
    return leaves;
}

static inline uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}
