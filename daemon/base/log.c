#include "daemon/base/log.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    WINDOW_SECONDS = 10,
    LINES_PER_WINDOW = 20,
    KINDS_OF_LINE = 64, /* any further ones share the last allowance */
};

/* Each kind of line has its own, so that a flood of one hides no other. */
static struct allowance {
    const char *format;
    int priority;
    time_t window;
    unsigned lines;
    uintmax_t dropped;
} allowances[KINDS_OF_LINE];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* systemd names the stream that it reads, and takes a priority from the start of each line. */
static bool goes_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char own[48];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

static void write_line(int priority, const char *text)
{
    if (goes_to_journal())
        fprintf(stderr, "<%d>%s\n", priority, text);
    else
        fprintf(stderr, "mempland: %s%s\n", priority == LOG_WARNING ? "warning: " : "", text);
}

static struct allowance *allowance_for(int priority, const char *format)
{
    struct allowance *allowance = allowances;
    while (allowance < allowances + KINDS_OF_LINE - 1 && allowance->format &&
           (allowance->format != format || allowance->priority != priority))
        allowance++;
    return allowance;
}

static bool may_write(int priority, const char *format)
{
    struct allowance *allowance = allowance_for(priority, format);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (allowance->lines == 0 || now.tv_sec - allowance->window >= WINDOW_SECONDS) {
        char text[64];
        snprintf(text, sizeof text, "%ju more lines were left out", allowance->dropped);
        if (allowance->dropped > 0)
            write_line(priority, text);
        *allowance = (struct allowance){format, priority, now.tv_sec};
    }
    if (allowance->lines == LINES_PER_WINDOW && allowance->dropped++ == 0)
        write_line(priority, "too many lines; leaving some out");
    return allowance->lines < LINES_PER_WINDOW && ++allowance->lines;
}

/* A line break would start an entry with a priority of its own, and an escape drive a terminal. */
static void mask_controls(char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            *text = '?';
}

void log_line(int priority, const char *format, ...)
{
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    mask_controls(text);
    pthread_mutex_lock(&mutex);
    if (may_write(priority, format))
        write_line(priority, text);
    pthread_mutex_unlock(&mutex);
}
