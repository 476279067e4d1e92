/* A plan as part of a reply. */
#pragma once

#include "daemon/rpc/outbox.h"

/* Ends the result with a plan's summary and an excerpt of it. */
void reply_add_plan(struct reply *reply, struct mp_map *result, struct stored_plan *plan,
                    const struct verdict *verdict, struct excerpt excerpt);
