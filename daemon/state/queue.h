/*
 * Who gets a slot and a share of the budget next. There is one list, in order of arrival, but a
 * claim is held up only by earlier ones of its own uid or group.
 */
#pragma once

#include "daemon/state/claim.h"

/* Makes the claim's region, and admits or refuses it at once if it can. */
void queue_enter(struct claim *claim);
/* Admits whoever can go. */
void queue_advance(struct state *state);
