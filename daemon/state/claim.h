/* A reservation: a region on its way from `reserve`, through the queue, to committed bytes. */
#pragma once

#include "daemon/rpc/request.h"
#include "daemon/state/shortage.h"

struct reservation {
    struct daemon *daemon;
    struct request *request; /* NULL once abandoned */
    struct hold *hold;
    bool zero, draft, may_wait;
    bool queued, is_new;
    enum obstacle obstacle;          /* the latest */
    struct reservation *prev, *next; /* in daemon->queue */
    struct commit *commit;           /* NULL until it needs the pager */
};

/* Makes the region, and replies now or later. On failure the request is left alone. */
bool reservation_start(struct request *request, struct stored_plan *plan, const struct terms *terms,
                       struct mp_error *error);

/* For the queue: it has left the queue, with these addresses or with nothing. */
void reservation_admit(struct reservation *self, struct extent *extent, struct range warm);
void reservation_refuse(struct reservation *self, const struct mp_error *error);
