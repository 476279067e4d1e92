/* The memory events of a trace. Nothing else in it is kept. */
#pragma once

#include "client/ctl/formats/lines.h"

#include <stdint.h>

enum {
    MAX_DEVICES = 256
};

struct memory_event {
    long double time; /* a double cannot tell nanoseconds apart, counted from 1970 */
    int64_t bytes;    /* negative for a free */
    uint64_t address;
    size_t line;
    uint32_t step; /* its place in the file, until the events are put in order */
    uint16_t device;
    bool has_address;
};

struct trace_device {
    int64_t type, id;
    size_t allocations;
};

/* All zero is empty. Free `events`. */
struct trace {
    struct memory_event *events;
    size_t count, capacity;
    struct trace_device devices[MAX_DEVICES];
    size_t device_count;
};

bool read_memory_events(struct trace *trace, struct lines *lines);
