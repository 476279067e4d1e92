/* Hands internal errors to the library's caller. */
#pragma once

#include "memplan.h"
#include "proto/error.h"

/* Keeps an error that is already there. Returns NULL, to be used as `return mp_report(...)`. */
void *mp_report(memplan_error **error, const struct mp_error *failure);

/* Returns `done`, having reported the failure if that is false. */
static inline bool mp_outcome(bool done, const struct mp_error *failure, memplan_error **error)
{
    if (!done)
        mp_report(error, failure);
    return done;
}

/* mp_report for a failure that is found on the spot. */
#define mp_refuse(error, code, ...)                              \
    __extension__({                                              \
        struct mp_error failure_;                                \
        mp_error_set(&failure_, code, MP_NO_INDEX, __VA_ARGS__); \
        mp_report(error, &failure_);                             \
    })
#define mp_refuse_allocation(error) mp_refuse(error, MP_NO_MEMORY, "out of memory")

/* Fails if an argument is NULL, as it is after an earlier call in a run has failed. */
static inline bool mp_given(const void *argument, const char *what, struct mp_error *error)
{
    return argument || mp_fail(error, MP_INVALID, "the %s is NULL", what);
}
