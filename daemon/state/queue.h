/*
 * Admission: who gets a slot and a share of the budget next. There is one list, in order of
 * arrival, but a request is held up only by earlier ones of its own uid or group.
 */
#pragma once

#include "daemon/state/claim.h"

/* Admits or refuses it if it can. Returns true if it stays in the queue. */
bool queue_enter(struct reservation *reservation);
void queue_leave(struct reservation *reservation);
/* Refuses it, with an account of what it was waiting for. */
void queue_give_up(struct reservation *reservation, enum mp_code code);

/* Admits whoever can go, after `room_changed`. Returns whether the last one stays. */
bool queue_advance(struct daemon *daemon);
