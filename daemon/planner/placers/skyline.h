/*
 * The skyline pass fills memory from the bottom: in each valley, a run of equally high sections
 * between higher ones, it puts the buffer of highest priority that lies within it. Buffers count as
 * live in their gaps.
 */
#pragma once

#include "daemon/planner/shared/planning.h"

struct skyline;

/* NULL when out of memory. */
struct skyline *skyline_new(const struct planning *planning);
void skyline_free(struct skyline *skyline);

/* Passes start from these heights, one per section, and not from 0. The array is borrowed. */
void skyline_set_floors(struct skyline *skyline, const uint64_t *floors);

/*
 * Gives every buffer an offset. There is a priority per buffer, none negative; among equals the
 * larger buffer goes first. A pass allocates nothing and writes nothing to `planning`, so threads
 * may each run a skyline of their own. It fails only when stopped.
 */
bool skyline_pass(struct skyline *skyline, const double *priorities, uint64_t *offsets,
                  struct mp_error *error);
