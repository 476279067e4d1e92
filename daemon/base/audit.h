/* For the audits, which recompute what the daemon keeps count of. They share no code with it. */
#pragma once

#include "proto/error.h"

#include <inttypes.h>

static inline bool audit_agrees(const char *counter, uint64_t kept, uint64_t found,
                                struct mp_error *error)
{
    return kept == found || mp_fail(error, MP_BROKEN, "%s is %" PRIu64 ", but should be %" PRIu64,
                                    counter, kept, found);
}

/* Needs an `error` in scope. */
#define AGREES(counter, found) audit_agrees(#counter, counter, found, error)
