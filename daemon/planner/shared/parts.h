/*
 * A problem with each window cut loose as a buffer of its own, live in its gap. Every plan places
 * these parts without a collision, so a bound for them is a bound for the problem. The converse
 * holds only if each window lies at its place in its buffer.
 */
#pragma once

#include "proto/problem.h"

struct parts {
    const struct mp_problem *whole;
    /* The buffers and then their windows, in order. A window has its buffer's id, for mp_name. */
    struct mp_problem all;

    /* These are NULL if there are no windows. */
    uint32_t *owners;       /* per part: its buffer */
    uint64_t *shifts;       /* per part: its offset within that */
    uint32_t *first_window; /* buffer i also has the parts [first_window[i], first_window[i + 1]) */
};

/* Borrows from the problem. Call parts_clear afterwards, even on failure. */
bool parts_build(struct parts *parts, const struct mp_problem *problem, struct mp_error *error);
void parts_clear(struct parts *parts);

/* Given the buffers' offsets, fills in those of their windows. */
void parts_place_windows(const struct parts *parts, uint64_t *offsets);
/* Turns an error about a part into one about its buffer. */
void parts_blame_owner(const struct parts *parts, struct mp_error *error);

/* A buffer's parts are itself and then its windows. MP_NO_INDEX follows the last. */
static inline size_t next_part(const struct parts *parts, size_t part)
{
    size_t owner = parts->owners[part];
    size_t next = part == owner ? parts->first_window[owner] : part + 1;
    return next < parts->first_window[owner + 1] ? next : MP_NO_INDEX;
}
