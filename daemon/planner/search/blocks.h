/* The problem as the search reads it: a block for each piece, findable by section. Never changed.
 */
#pragma once

#include "daemon/planner/shared/planning.h"

struct block {
    uint32_t first, end; /* sections */
    uint32_t buffer;
    uint32_t sibling; /* a ring of the buffer's blocks; without gaps, the block itself */
    uint64_t size;    /* rounded up to the common alignment: nothing can start in the padding */
};

struct blocks {
    const struct planning *planning;
    size_t count, section_count;
    struct block *all; /* by first section, then end, then size, so that twins lie together */
    uint64_t period;   /* a shift by a multiple of this keeps every alignment; 0 if there is none */
    bool mixed_alignments;
    uint64_t *alignment; /* per block, since looking up each buffer would miss the cache */

    /* Each has an entry per section, and one more. */
    uint32_t *starting;   /* the blocks [starting[s], starting[s + 1]) start in section s */
    uint32_t *first_live; /* live[first_live[s]] to before live[first_live[s + 1]] are live in it */
    uint32_t *crossing;   /* how many buffers reach into it from the section before */
    uint64_t *load;       /* the sum of its blocks' sizes */
    uint64_t *padding;    /* the most that one of them has */

    uint32_t *live; /* in each section, the shortest first */
};

/* The length of `live`, which is what the search's memory and time grow with. */
uint64_t blocks_incidences(const struct planning *planning);
/* Call blocks_clear afterwards, even on failure. */
bool blocks_build(struct blocks *blocks, const struct planning *planning, struct mp_error *error);
void blocks_clear(struct blocks *blocks);

static inline const struct mp_buffer *buffer_of(const struct blocks *blocks, uint32_t block)
{
    return &blocks->planning->problem->buffers[blocks->all[block].buffer];
}

static inline bool has_gaps(const struct blocks *blocks, uint32_t block)
{
    return blocks->all[block].sibling != block;
}

/* Visits `block` and the other blocks of its buffer. */
#define FOR_SIBLINGS(each, blocks, block)                                \
    for (uint32_t each = (block), once_ = 1; once_ || (each) != (block); \
         (each) = (blocks)->all[each].sibling, once_ = 0)

/* Two lists that together hold each block that shares a section with a given one, itself too. */
struct neighbours {
    const uint32_t *earlier, *earlier_end; /* live in its first section */
    uint32_t later, later_end;             /* a range of blocks that start after that */
};

static inline struct neighbours neighbours_of(const struct blocks *blocks, uint32_t block)
{
    const struct block *it = &blocks->all[block];
    return (struct neighbours){blocks->live + blocks->first_live[it->first],
                               blocks->live + blocks->first_live[it->first + 1],
                               blocks->starting[it->first + 1], blocks->starting[it->end]};
}

static inline size_t neighbours_count(struct neighbours neighbours)
{
    return (size_t)(neighbours.earlier_end - neighbours.earlier) + neighbours.later_end -
           neighbours.later;
}
