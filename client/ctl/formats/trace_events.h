/* The memory events of a trace. Of the rest, only when its operators ran is kept. */
#pragma once

#include "client/ctl/formats/lines.h"
#include "client/ctl/formats/trace_operators.h"

#include <stdint.h>

enum {
    MAX_DEVICES = 256
};

struct memory_event {
    long double time; /* a double cannot tell nanoseconds apart, counted from 1970; NAN if absent */
    int64_t bytes;    /* negative for a free */
    uint64_t address;
    uint32_t line, thread;
    uint32_t step; /* its place in the file, until the events are put in order */
    uint16_t device;
    bool has_address;
};

struct trace_device {
    int64_t type, id;
    size_t allocations;
};

/* All zero is empty. Free `events` and `operators.spans`. */
struct trace {
    struct memory_event *events;
    size_t count, capacity;
    struct trace_device devices[MAX_DEVICES];
    size_t device_count;
    struct operators operators;
};

/* Fills in the event's step and device. `name` is the file's. */
bool trace_add(struct trace *trace, const char *name, struct trace_device device,
               struct memory_event event);
bool read_memory_events(struct trace *trace, struct lines *lines);
