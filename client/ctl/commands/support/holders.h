/* Who holds each region: the daemon's `holds`, looked up by the region's id. */
#pragma once

#include <memplan.h>

struct holder {
    uint64_t region, pid;
    const char *command;
};

/* All zero is empty. */
struct holders {
    memplan_table *table;
    struct holder *items; /* by region, then by pid */
    size_t count;
};

/* Takes the table, even on failure. False if out of memory. */
bool holders_init(struct holders *holders, memplan_table *table);
void holders_clear(struct holders *holders);
/* The first of the region's `*count` holders. */
const struct holder *holders_of(const struct holders *holders, uint64_t region, size_t *count);
