/* The daemon's log, on stderr, with floods cut short. Users' text goes through mp_quote first. */
#pragma once

#include <stddef.h>
#include <syslog.h>

void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Zeroed memory for the daemon's small records; ends the daemon if there is none. Whatever a client
 * chooses the size of is allocated where failure can be answered.
 */
void *must_allocate(size_t size) __attribute__((returns_nonnull, malloc));
