/* Matches the buffers, or the ops, of a saved plan with those of the problem. */
#pragma once

#include "client/ctl/formats/saved_plan.h"

struct roll {
    const char *noun;
    const memplan_plan *known;
    size_t (*find)(const memplan_plan *plan, const char *id);
    const char *(*id)(const memplan_plan *plan, size_t index);
    bool *is_present;
    size_t expected, matched, strangers;
};

/* Returns the id's index; or MEMPLAN_NO_INDEX, and notes the mismatch. */
size_t tick_off(struct roll *roll, const char *id, struct saved_plan *saved, size_t line);
void note_absent(const struct roll *roll, struct saved_plan *saved);
