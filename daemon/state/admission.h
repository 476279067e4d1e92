/* Where claims come in, and what moves them on. */
#pragma once

#include "daemon/state/claim.h"

/* Calls the claim's `done`, now or later. */
void claim_start(struct claim *claim);
/* Makes a draft visible, and hands it to those who wait for its name. It may be repeated. */
bool admission_publish(struct region *region, struct mp_error *error);
/* Lets waiters go on after any changes. Call it before the loop sleeps. */
void admission_settle(struct state *state);
