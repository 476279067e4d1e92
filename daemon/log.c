#include "daemon/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void log_line(int priority, const char *format, ...)
{
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "mempland: %s%s\n", priority == LOG_WARNING ? "warning: " : "", text);
}

void *must_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory) {
        log_line(LOG_CRIT, "out of memory");
        _exit(EXIT_FAILURE);
    }
    return memory;
}
