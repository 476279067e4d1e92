/* Which of an arena's addresses are free. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct extent {
    uint64_t base, size;
    bool taken;
    struct extent *below, *above; /* its neighbours */
    struct extent *prev, *next;   /* in its bin, while free */
};

enum {
    SPACE_BINS = 64
};

struct space {
    struct extent *lowest;
    struct extent *bins[SPACE_BINS]; /* free extents, by the highest bit of their size */
};

void space_init(struct space *space, uint64_t size);
void space_clear(struct space *space);
/* NULL if no free extent has room. The alignment is a power of two. */
struct extent *space_take(struct space *space, uint64_t size, uint64_t alignment);
void space_give_back(struct space *space, struct extent *extent);

static inline uint64_t round_up(uint64_t number, uint64_t power_of_two)
{
    return (number + power_of_two - 1) & ~(power_of_two - 1);
}
