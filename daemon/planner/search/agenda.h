/* A heap of bans, with those on top that took part in the latest dead ends, and then the first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct agenda {
    size_t ban_count, count;
    uint32_t *heap;
    uint32_t *places; /* per ban: 1 + its index in the heap, or 0 */
    double *urgency;  /* per ban */
    double increment;
    uint64_t *work; /* the caller's count */
};

/* It starts empty. Call agenda_clear afterwards, even on failure. */
bool agenda_init(struct agenda *agenda, size_t ban_count, uint64_t *work);
void agenda_clear(struct agenda *agenda);

/* Does nothing if the ban is there already. */
void agenda_add(struct agenda *agenda, uint32_t ban);
uint32_t agenda_pop(struct agenda *agenda);
void agenda_urge(struct agenda *agenda, uint32_t ban);
/* Makes all urging so far count for a little less. */
void agenda_age(struct agenda *agenda);
