/* Finds a few buffers without which no step has more than a limit. */
#pragma once

#include "client/ctl/report/explanation.h"
#include "client/ctl/report/picture.h"

/* Sets the explanation's shrink, shrink_count and most_live_without. */
bool find_shrink(struct explanation *explanation, const struct picture *picture, uint64_t limit);
