/* A piece's twin is a published region with the same bytes. It is found, or else made. */
#pragma once

#include "client/lib/regions/own_pages.h"
#include "client/lib/regions/region.h"

struct mp_twin_terms {
    memplan_connection *connection;
    const char *title;     /* starts the name of a new region */
    uint64_t wait_ends_at; /* for room in the budget, by mp_now_ms */
    uint64_t earlier_cancellations;
    bool keep;
};

/*
 * Replaces the piece by its twin's pages. The region must stay for as long as they do. NULL,
 * with the piece as it was, on failure.
 */
memplan_region *mp_share_with_twin(const struct mp_twin_terms *terms, struct mp_pages piece,
                                   memplan_error **error);
