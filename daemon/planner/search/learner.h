/* A complete search for a side of every ban, which learns a lesson from each dead end. */
#pragma once

#include "daemon/planner/search/agenda.h"
#include "daemon/planner/search/leeway.h"

enum finding {
    FOUND_PLAN, /* leeway_least has the offsets */
    FOUND_IMPOSSIBLE,
    FOUND_NOTHING,
    FOUND_NO_MEMORY,
};

struct learner {
    struct leeway leeway;
    struct agenda agenda;
    uint64_t target;        /* the lessons hold for it, and for any lower one */
    struct ruling *rulings; /* per ban */
    struct level *levels;   /* per open choice: how things were before it */
    uint32_t depth;

    /* A lesson is a list of sides of which one has to be taken. It watches its first two. */
    struct lesson *lessons;
    size_t lesson_count, lesson_capacity, most_lessons;
    uint32_t *sides;
    size_t side_count, side_capacity;
    uint32_t *watchers; /* per side: the first lesson that watches it */
    uint32_t *draft;    /* the next lesson */
};

/* Call learner_clear afterwards, even on failure. */
bool learner_init(struct learner *learner, const struct spacing *spacing);
void learner_clear(struct learner *learner);

/* Looks near the spacing's plan for one within the target, until leeway.work reaches the limit. */
enum finding learner_search(struct learner *learner, uint64_t target, uint64_t work_limit);
