/* A plan or a placement as rectangles, for the page and for the SVG. */
#pragma once

#include "client/ctl/formats/input.h"
#include "client/ctl/report/piece.h"

struct picture {
    const char *name;     /* the file's, without its folder */
    const char *kernels;  /* the only ones that the plan is safe with, or NULL */
    const char *strategy; /* NULL for a file that is drawn as it is */
    const memplan_plan *plan;
    uint64_t peak, no_reuse;
    uint64_t bound; /* left to the caller */
    bool is_one_of_many_orders;

    const char *pool; /* NULL unless it shows one pool */
    uint64_t capacity /* or MEMPLAN_NONE */, traffic;
    size_t external_count; /* of its buffers, which are not in the pool */

    struct picture_buffer *buffers;
    size_t count, colliding_count, misaligned_count;
    struct piece *pieces; /* in the order of their buffers */
    size_t piece_count, piece_capacity;
    uint64_t pairs_live_together; /* of pieces */

    /* Column i is the steps from steps[i] up to steps[i + 1], in which live[i] bytes are live. */
    uint64_t *steps, *live;
    size_t column_count, fullest_column;
};

/*
 * Finds the buffers, pieces and steps: of the plan, or without one at the input's own offsets. The
 * picture points into both, and needs picture_clear even after a failure.
 */
bool picture_build(struct picture *picture, const struct input *input, const memplan_plan *plan);
/* Takes the pieces to be in one memory, and finds the live bytes and the collisions. */
bool picture_measure(struct picture *picture);
void picture_clear(struct picture *picture);

/*
 * The height of the dashed line: the bound, or a pool's capacity. MEMPLAN_NONE for a capacity so
 * far above the peak that it would flatten the picture.
 */
uint64_t picture_limit(const struct picture *picture);

static inline bool picture_is_overfull(const struct picture *picture)
{
    return picture->pool && picture->peak > picture->capacity;
}

/* False for a buffer whose rival comes earlier and names it too, so that a pair counts once. */
static inline bool picture_lists_collision(const struct picture *picture, size_t buffer)
{
    uint32_t rival = picture->buffers[buffer].rival;
    return rival != NO_BUFFER && (rival > buffer || picture->buffers[rival].rival != buffer);
}

/* For a buffer's lower or upper. */
uint32_t picture_column(const struct picture *picture, uint64_t step);

/* Whether each column is one step. Steps that are far apart are drawn side by side. */
static inline bool picture_is_to_scale(const struct picture *picture)
{
    return picture->steps[picture->column_count] - picture->steps[0] == picture->column_count;
}
