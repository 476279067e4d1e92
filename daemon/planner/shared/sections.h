/*
 * Time compressed to sections, one for each maximal set of buffers that are live together. Two
 * buffers are live at a common step exactly if they share a section. A gap's window is not seen
 * here: parts.h makes it a buffer of its own.
 */
#pragma once

#include "proto/problem.h"

/* The sections [first, end), never empty, in which a buffer is live without a break. */
struct piece {
    uint32_t first, end;
};

struct sections {
    size_t count;
    uint64_t *step; /* per section: a step at which all of its buffers are live */
    uint64_t *load; /* per section: the sum of their sizes */

    /* Buffer i has the pieces [first_piece[i], first_piece[i + 1]), in order of time. It has none
     * if it is empty, or if gaps take up its whole lifetime. */
    struct piece *pieces;
    uint32_t *first_piece;
    size_t piece_count;

    uint64_t common_alignment; /* divides the offset of every buffer that is not empty */
};

/* Call sections_clear afterwards, even on failure. */
bool sections_build(struct sections *sections, const struct mp_problem *problem,
                    struct mp_error *error);
void sections_clear(struct sections *sections);

bool sections_is_live(const struct sections *sections, size_t buffer, size_t section);

static inline const struct piece *pieces_begin(const struct sections *sections, size_t buffer)
{
    return sections->pieces + sections->first_piece[buffer];
}

static inline const struct piece *pieces_end(const struct sections *sections, size_t buffer)
{
    return sections->pieces + sections->first_piece[buffer + 1];
}

static inline bool has_pieces(const struct sections *sections, size_t buffer)
{
    return sections->first_piece[buffer] < sections->first_piece[buffer + 1];
}

/* From a buffer's first section to its last, gaps included. It must have pieces. */
static inline struct piece whole_span(const struct sections *sections, size_t buffer)
{
    return (struct piece){pieces_begin(sections, buffer)->first,
                          pieces_end(sections, buffer)[-1].end};
}
