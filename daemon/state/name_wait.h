/* Requests for a named region, which may have to wait until the name is published or free. */
#pragma once

#include "daemon/rpc/request.h"
#include "daemon/state/region.h"

/*
 * Attaches to the terms' name. With a plan (else NULL), makes the draft itself if nobody else is.
 * Replies now or later; on failure the request is left alone.
 */
bool name_wait_start(struct request *request, struct stored_plan *plan, const struct terms *terms,
                     struct mp_error *error);
/* Lets waiters go on, after `names_changed`. */
void name_waits_advance(struct daemon *daemon);
