/* The buffers that a skyline pass has yet to place, searchable by span and priority. */
#pragma once

#include "daemon/planner/shared/sections.h"

struct waiting;

/* NULL when out of memory. */
struct waiting *waiting_new(const struct mp_problem *problem, const struct sections *sections);
void waiting_free(struct waiting *waiting);

/* Makes every unpinned buffer that has pieces wait, and returns how many there are. */
size_t waiting_fill(struct waiting *waiting, const double *priorities);

/* Removes the buffer of highest priority that lies wholly within `run`; else MP_NO_INDEX. */
size_t waiting_take(struct waiting *waiting, struct piece run);
