/* A reservation: a region on its way from `reserve` to committed bytes, within the budget. */
#pragma once

#include "daemon/client.h"
#include "daemon/region.h"
#include "daemon/request.h"

struct terms {
    bool keep, zero;
};

/* Takes over a new region's hold, and replies to the request now or later. */
void reservation_start(struct request *request, struct hold *hold, struct terms terms);
/* Lets waiting reservations go on, after pages have returned. */
void reservations_admit(struct daemon *daemon);

/* Replies to a `reserve`, or to a repeat of one. */
void reservation_reply(struct request *request, const struct answer *answer);
void answer_put(struct mp_map *result, const struct answer *answer);
