/* Replies to the requests that take effect once, however often they are sent. */
#pragma once

#include "daemon/rpc/request.h"
#include "daemon/state/region.h"

/* Fails if the request's `seq` is misused. If it is a repeat, replies as before and says so. */
bool reply_if_repeated(struct request *request, enum effect effect, bool *repeated,
                       struct mp_error *error);
/* Only an attach's answer needs the region. */
void reply_with_answer(struct request *request, const struct answer *answer,
                       const struct region *region);
