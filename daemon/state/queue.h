/*
 * Who gets a slot and a share of the budget next. Claims are served in order of arrival, but one is
 * held up only by earlier ones of its own uid or group.
 *
 * Only the line is ever gone through, and only when one of its claims may be able to move. A claim
 * whose group is full holds up nobody, and so stands aside until the group has a slot again.
 */
#pragma once

#include "daemon/state/claim.h"

/* Makes the claim's region, and admits or refuses it at once if it can. */
void queue_enter(struct claim *claim);
/* Admits whoever can go, and refuses those who never will. */
void queue_advance(struct state *state);
/* Whether queue_advance has anything to look at. */
bool queue_has_changed(const struct state *state);
