/* Warm pages: no region has them, and they stay resident for the next. The wire says "cached". */
#pragma once

#include "daemon/memory/arena.h"

/* Takes over a fully committed extent. */
void warm_add(struct arena *arena, struct extent *extent);
/* Returns the oldest warm pages until their limit and the budget hold. */
void warm_enforce_limits(struct memory *memory);
void warm_follow_settings(struct memory *memory);
/* Returns all of an arena's warm pages, or with NULL every arena's, and counts them. */
uint64_t warm_trim(struct memory *memory, const struct arena *arena);
