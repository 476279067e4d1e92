/* Matches the buffers, or the ops, of a saved plan with those of the problem. */
#pragma once

#include <memplan.h>
#include <stdbool.h>
#include <stdio.h>

/* Empty, or the first way in which the plan differs from the problem. */
struct mismatch {
    char text[512];
    size_t line;
};

#define set_mismatch(mismatch, at, ...) \
    ((mismatch)->line = (at), (void)snprintf((mismatch)->text, sizeof(mismatch)->text, __VA_ARGS__))
#define note_mismatch(mismatch, ...) \
    ((mismatch)->text[0] ? (void)0 : set_mismatch(mismatch, __VA_ARGS__))

struct roll {
    const char *noun;
    const memplan_plan *known;
    size_t (*find)(const memplan_plan *plan, const char *id);
    const char *(*id)(const memplan_plan *plan, size_t index);
    bool *is_present;
    size_t expected, matched, strangers;
};

/* Returns the id's index; or MEMPLAN_NO_INDEX, and notes the mismatch. */
size_t tick_off(struct roll *roll, const char *id, struct mismatch *mismatch, size_t line);
void note_absent(const struct roll *roll, struct mismatch *mismatch);
