/* Claims on a named region, which may have to wait until the name is published or free. */
#pragma once

#include "daemon/state/claim.h"

/* Attaches to the terms' name. A claim with a plan makes the draft itself if nobody else is. */
void name_wait_enter(struct claim *claim);
/* Lets those go on whose name has changed. */
void name_waits_advance(struct state *state);
