/* Options, and the parameters that each method takes from them. NULL options write nothing. */
#pragma once

#include "client/lib/call.h"
#include "memplan.h"

void mp_put_plan_options(struct mp_call *call, const memplan_options *options);
void mp_put_verify_options(struct mp_call *call, const memplan_options *options);
void mp_put_attach_options(struct mp_call *call, const memplan_options *options);
void mp_put_reserve_options(struct mp_call *call, const memplan_options *options);
