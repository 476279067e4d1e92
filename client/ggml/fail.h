/* Failing with a formatted message. */
#pragma once

#include <memplan.h>

#include <stdio.h>

/* It is false, to be used as `return FAIL(...)`. */
#define FAIL(error, code, ...)                            \
    __extension__({                                       \
        char message_[512];                               \
        snprintf(message_, sizeof message_, __VA_ARGS__); \
        memplan_error_set(error, code, message_);         \
        false;                                            \
    })
#define FAIL_ALLOCATION(error) FAIL(error, MEMPLAN_NO_MEMORY, "out of memory")
