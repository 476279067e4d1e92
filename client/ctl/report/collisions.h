/* Finds every buffer that shares bytes with another, in O(n log n) however many pairs do. */
#pragma once

#include "client/ctl/report/piece.h"

#include <stdbool.h>
#include <stddef.h>

/* Gives each such buffer one rival. */
bool find_collisions(struct picture_buffer *buffers, const struct piece *pieces, size_t count);
