/* Says which pool cannot hold its buffers, at which step, and by how much. */
#pragma once

#include "daemon/planner/pools/choosing.h"

/* Fails with MP_NO_FIT if sizes alone show that no choice fits. `loads` is scratch for sections. */
bool shortage_check(struct choosing *choosing, uint64_t *loads, struct mp_error *error);

/* Sets the error for a pool of the trial that did not pack, as if no choice did. */
void shortage_describe(const struct choosing *choosing, uint8_t pool, const struct packed *packed,
                       uint64_t *loads, struct mp_error *error);

/* Turns that description into an error: MP_NO_FIT if it is proved that no choice fits. */
bool shortage_fail(const struct mp_error *description, bool is_proved, struct mp_error *error);
