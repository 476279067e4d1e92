#include "client/ctl/formats/trace_times.h"

#include "client/ctl/base/message.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Kineto writes 0 for a time that it does not have. */
static bool has_time(const struct memory_event *event)
{
    return !isnan(event->time) && event->time != 0;
}

static int by_time(const void *first, const void *second)
{
    const struct memory_event *a = first, *b = second;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

/* The events stay as they are. Zeros at the start may be true times. */
static void note_file_order(const struct trace *trace, const char *name)
{
    bool has_begun = false;
    for (const struct memory_event *event = trace->events; event < trace->events + trace->count;
         event++) {
        if (isnan(event->time) || (event->time == 0 && has_begun)) {
            say_at(name, event->line,
                   "note: [memory] events have no time, first here; they keep their place in the "
                   "file");
            return;
        }
        has_begun |= event->time > 0;
    }
}

/* Where the file's order tells nothing, only the longest lifetime is safe. */
static void stretch_untimed(struct trace *trace, const char *name, bool zero_is_a_time)
{
    bool is_noted = false;
    for (struct memory_event *event = trace->events; event < trace->events + trace->count;
         event++) {
        if (has_time(event) || (event->time == 0 && zero_is_a_time))
            continue;
        if (!is_noted)
            say_at(name, event->line,
                   "note: [memory] events have no time, first here, and the file is not in order; "
                   "such allocations are put first and such frees last, so the peak may be high");
        is_noted = true;
        event->time = event->bytes > 0 ? -INFINITY : INFINITY;
    }
}

void put_in_order(struct trace *trace, const char *name)
{
    long double earliest = INFINITY, latest = -INFINITY;
    bool is_in_order = true;
    for (size_t i = 0; i < trace->count; i++) {
        long double time = trace->events[i].time;
        if (has_time(&trace->events[i])) {
            is_in_order &= time >= latest;
            earliest = MIN(earliest, time);
            latest = MAX(latest, time);
        }
    }
    if (is_in_order) {
        note_file_order(trace, name);
        return;
    }
    /* A clock that starts with the recording has times close to 0, and no other clock has. */
    stretch_untimed(trace, name, earliest <= latest / 16);
    qsort(trace->events, trace->count, sizeof *trace->events, by_time);
}
