/* The bytes that placed buffers take in each section, for finding the lowest place that is free. */
#pragma once

#include "daemon/planner/shared/planning.h"

struct occupancy;

/* NULL when out of memory. */
struct occupancy *occupancy_new(const struct planning *planning);
struct occupancy *occupancy_of_pins(const struct planning *planning);
void occupancy_free(struct occupancy *occupancy);

bool occupancy_add(struct occupancy *occupancy, size_t buffer, uint64_t offset,
                   struct mp_error *error);

/* From now on a long list forgets its lowest holes, which bounds the time to add to it. */
void occupancy_coarsen(struct occupancy *occupancy);

/* Raises `*offset`, which is aligned, to the first aligned place where the buffer is clear. */
bool occupancy_find(struct occupancy *occupancy, size_t buffer, uint64_t *offset,
                    struct mp_error *error);

/* The same search in steps. Opening it fails when out of memory. */
bool occupancy_open(struct occupancy *occupancy, size_t buffer);
/*
 * Raises `*offset` over a few ranges, and adds those that it looked at to `*work`. False if the
 * buffer was clear already. Between climbs the caller may raise the offset too.
 */
bool occupancy_climb(struct occupancy *occupancy, uint64_t *offset, uint64_t *work);
/* From here on the buffer is clear of every range that it has yet to pass. */
uint64_t occupancy_top(const struct occupancy *occupancy);
