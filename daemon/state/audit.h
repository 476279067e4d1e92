/* Recomputes the counters of the state, and of the memory and plans below it, from the objects. */
#pragma once

#include "daemon/state/state.h"

/* Slow, and only between changes. The error names the first counter that is wrong. */
bool state_audit(const struct state *state, struct mp_error *error);
