/*
 * Where many staggered buffers are live at once, first-fit climbs past each of them for every
 * newcomer. A sieve looks at the placed buffers once for a whole batch of newcomers, with a bit for
 * each, and then tells any of them how far it may skip. It never skips a place that is free.
 */
#pragma once

#include "daemon/planner/shared/planning.h"
#include "daemon/planner/shared/sort.h"

enum {
    SIEVE_MOST_BUFFERS = 1024,
    SIEVE_MOST_PIECES = 4096,
};

struct sieve;

/*
 * The buffers of `order` before `placed` are at their offsets in `planning->trial`. The batch is
 * the `count` after them, which all have pieces. NULL when out of memory.
 */
struct sieve *sieve_new(const struct planning *planning, const struct sort_item *order,
                        size_t placed, size_t count);
void sieve_free(struct sieve *sieve);

/* No aligned place from `offset` up to the result is free for that member of the batch. */
uint64_t sieve_skip(const struct sieve *sieve, size_t member, uint64_t offset);
