/* A request is the getting of a region: a series of calls, which may be awaited or polled. */
#pragma once

#include "client/lib/connection/options.h"
#include "client/lib/regions/region.h"

enum mp_way {
    MP_BY_RESERVING,
    MP_BY_ATTACHING,
    MP_BY_EITHER
};

/* What the caller asked for. */
struct mp_wish {
    enum mp_way way;
    const memplan_plan *plan; /* unless attaching */
    const char *name;
    const memplan_options *options;
};

/* The call that is under way. */
enum mp_step {
    MP_STEP_NONE,
    MP_STEP_ASK,
    MP_STEP_RESEND,
    MP_STEP_TETHER
};

/* It does not move once opened. */
struct mp_request {
    struct mp_wish wish;
    memplan_region *region;
    const struct mp_poller *poller; /* or NULL */
    uint64_t earlier_cancellations;
    uint64_t wait_ends_at; /* 0 before the first reserve that waits */
    unsigned resends;
    bool may_overtake_release; /* the latest reserve was sent while a release was late */

    enum mp_step step;
    struct mp_call call;
    bool granted; /* the outcome, once the step is MP_STEP_NONE */
    struct mp_error failure;
};

/* Sends nothing yet. On failure too, the request must be closed. */
bool mp_request_open(struct mp_request *request, memplan_connection *connection,
                     const struct mp_wish *wish);
/* Sends the first call. The wish's name and options must last from now on. */
bool mp_request_start(struct mp_request *request);
/* Awaits the reply to the call under way, and sends the next call if one is needed. */
void mp_request_advance(struct mp_request *request);
/* Cuts the call under way short, and awaits its reply. Closing then gives back any hold. */
void mp_request_abandon(struct mp_request *request);
/* With no call under way. Gives the region, or reports the failure. */
memplan_region *mp_request_close(struct mp_request *request, memplan_error **error);
