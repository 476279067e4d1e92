/* A trace of buffers, and replaying it with every byte checked. */
#pragma once

#include <memplan.h>

struct trace {
    char name[64];
    struct traced_buffer {
        uint64_t size, lower, upper;
    } * buffers;
    size_t count;
};

/* The first `count` CSVs at the paths. If there are fewer, they repeat with smaller sizes. */
void read_traces(struct trace *traces, size_t count, char **paths, size_t path_count);
memplan_problem *trace_problem(const struct trace *trace);
/*
 * Writes each buffer at its birth and checks it at its death, in the region or, for NULL, in memory
 * from malloc. Returns the bytes checked. `salt` tells this replay's bytes from another's.
 */
uint64_t replay_trace(const struct trace *trace, const memplan_region *region, uint64_t salt);
