/* Options, and the parameters that each method takes from them. NULL options write nothing. */
#pragma once

#include "client/lib/transport/call.h"
#include "memplan.h"

struct memplan_options {
    char strategy[MP_MAX_NAME_BYTES + 1];
    uint64_t capacity, time_limit_ms;
    unsigned threads;
    memplan_progress_fn *on_progress;
    void *progress_context;
    char group[MP_MAX_NAME_BYTES + 2]; /* a name that has to be cut is still too long */
    uint64_t slots, wait_ms, identity;
    bool keep, zero, draft, patient;
    bool has_strategy, has_group;
};

void mp_put_plan_options(struct mp_call *call, const memplan_options *options);
void mp_put_verify_options(struct mp_call *call, const memplan_options *options);
void mp_put_attach_options(struct mp_call *call, const memplan_options *options);
void mp_put_reserve_options(struct mp_call *call, const memplan_options *options);
