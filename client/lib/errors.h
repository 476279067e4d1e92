/* Hands internal errors to the library's caller. */
#pragma once

#include "memplan.h"
#include "proto/error.h"

/* Keeps an error that is already there. Returns NULL, to be used as `return mp_report(...)`. */
void *mp_report(memplan_error **error, const struct mp_error *failure);

/* Fails if an argument is NULL, as it is after an earlier call in a run has failed. */
static inline bool mp_given(const void *argument, const char *what, struct mp_error *error)
{
    return argument || mp_fail(error, MP_INVALID, "the %s is NULL", what);
}
