/* What the tests of sharing by content have in common. */
#pragma once

#include <memplan.h>

#include <sys/mman.h>
#include <unistd.h>

/* The word at `index` of the content that `seed` stands for. */
static inline uint64_t word_of(uint64_t seed, size_t index)
{
    return (seed << 40) + index;
}

__attribute__((no_sanitize("address", "undefined"))) static inline char *
fill(char *bytes, size_t size, uint64_t seed)
{
    for (size_t k = 0; k < size / 8; k++)
        ((uint64_t *)(void *)bytes)[k] = word_of(seed, k);
    return bytes;
}

__attribute__((no_sanitize("address", "undefined"))) static inline bool
holds(const char *bytes, size_t size, uint64_t seed)
{
    uint64_t differences = 0;
    for (size_t k = 0; k < size / 8; k++)
        differences |= ((const uint64_t *)(const void *)bytes)[k] ^ word_of(seed, k);
    return differences == 0;
}

static inline char *new_pages(size_t size, uint64_t seed)
{
    return fill(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size,
                seed);
}
