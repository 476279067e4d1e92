/*
 * A partial plan, built from the bottom up towards a target peak, and what follows from it. Every
 * unplaced block will lie above the placed ones that it shares a section with.
 *
 * If any plan completes it, so does a settled one, in which each block rests on zero, on its pin or
 * on another block. The deductions here may therefore lose any plan that is not settled.
 */
#pragma once

#include "daemon/planner/search/blocks.h"

/* The least offset of a placed block, and the floor of a section with nothing left to place. */
#define PLACED UINT64_MAX

struct change {
    uint64_t *at, before;
};

struct mark {
    uint32_t changes, placements;
};

struct partial {
    const struct blocks *blocks;
    struct occupancy *pins; /* NULL if there are none */
    uint64_t target;
    uint64_t work; /* blocks and sections looked at, ever */

    /* Per block. */
    uint64_t *rest;    /* where it would come to rest on the placed blocks */
    uint64_t *least;   /* above `rest` once it is known not to go there */
    uint64_t *highest; /* its last offset within the target */

    /* Per section. */
    uint64_t *floor;    /* the lowest `least` among its unplaced blocks */
    uint64_t *unplaced; /* their bytes */
    uint64_t *ceiling;  /* the target, allowing for the padding of the top block */
    uint32_t *witness;  /* a block that was last seen at the floor */
    uint32_t *crossing; /* unplaced buffers that tie it to the section before */

    uint64_t *offsets;  /* per buffer */
    struct piece stale; /* sections whose floors may have risen */
    uint32_t dead_end;  /* the section in which the last failure showed */

    struct change *changes;
    uint32_t *placements;
    struct mark now;
    size_t change_limit;
};

/* Call partial_clear afterwards, even on failure. */
bool partial_init(struct partial *partial, const struct blocks *blocks);
void partial_clear(struct partial *partial);

/* These return false at a dead end, which only partial_undo or partial_reset leads out of. */
bool partial_reset(struct partial *partial, uint64_t target);
/* The block is at the floor throughout, and at rest. Puts it there. */
bool partial_place(struct partial *partial, uint32_t block);
/* Records that no plan has that block, or a twin of it, there. */
bool partial_exclude(struct partial *partial, uint32_t block);
/* Raises a block that cannot rest on what is placed. Call partial_settle after any number of these.
 */
bool partial_lift(struct partial *partial, uint32_t block);
bool partial_settle(struct partial *partial);

void partial_undo(struct partial *partial, struct mark mark);

/* Whether the block can trade places with unpinned blocks directly below it, within its span. */
bool partial_can_sink(const struct partial *partial, uint32_t block);

/* Whether the next step may need more room for undoing than is left. */
static inline bool partial_is_full(const struct partial *partial)
{
    return partial->now.changes > partial->change_limit;
}

/* Makes the oldest changes final. The marks of later ones fall by that count. */
void partial_commit(struct partial *partial, uint32_t changes);
