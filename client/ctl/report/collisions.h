/* Finds every buffer that shares bytes with another, in O(n log n) however many pairs do. */
#pragma once

#include "client/ctl/report/picture.h"

/* Gives each such buffer one rival, and counts them. */
bool find_collisions(struct picture *picture);
