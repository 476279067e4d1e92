/* The daemon's log, on stderr, with floods cut short. Users' text goes through mp_quote first. */
#pragma once

#include <syslog.h>

void log_line(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
