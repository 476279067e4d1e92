/* Checks a placement. It shares no logic with the placers, so that one mistake cannot pass both. */
#pragma once

#include "proto/problem.h"

/*
 * `offsets` may be anything at all. Fails with MP_MISPLACED on a missing (MP_NONE), unaligned or
 * overflowing offset, a pin that was not kept, or a collision, naming the buffers and the step.
 */
bool verify_placement(const struct mp_problem *problem, const uint64_t *offsets, uint64_t *peak,
                      struct mp_error *error);
