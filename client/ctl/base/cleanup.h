/* Freeing at the end of a scope: `AUTO(memplan_plan) *plan = ...`. */
#pragma once

#include <memplan.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define AUTO(type) __attribute__((cleanup(cleanup_##type))) type
#define DEFINE_CLEANUP(type, destructor)                          \
    static inline void cleanup_##type(__typeof__(type) **address) \
    {                                                             \
        destructor(*address);                                     \
    }

/* The hold ends with the process in any case, so a failure here changes nothing. */
static inline void release_quietly(memplan_region *region)
{
    memplan_release(region, NULL);
}

static inline void close_file(FILE *file)
{
    if (file)
        fclose(file);
}

DEFINE_CLEANUP(char, free)
DEFINE_CLEANUP(FILE, close_file)
DEFINE_CLEANUP(memplan_buffer, memplan_buffer_free)
DEFINE_CLEANUP(memplan_connection, memplan_disconnect)
DEFINE_CLEANUP(memplan_error, memplan_error_free)
DEFINE_CLEANUP(memplan_options, memplan_options_free)
DEFINE_CLEANUP(memplan_plan, memplan_plan_free)
DEFINE_CLEANUP(memplan_region, release_quietly)
DEFINE_CLEANUP(memplan_table, memplan_table_free)
