/*
 * A clique is a set of buffers of which every two are live together at some step, so no two can
 * share a byte. Without gaps they are all live in one section. With gaps they need not be.
 */
#pragma once

#include "daemon/planner/shared/sections.h"

enum {
    CLIQUE_NAMED = 3
};

struct clique {
    uint64_t bytes; /* that its buffers need, with the padding for the common alignment */
    bool is_padded; /* so that is more than the sum of their sizes */
    size_t count;
    size_t largest[CLIQUE_NAMED]; /* its first buffers, by falling size */
};

/*
 * The heaviest clique that counted work finds among those with a buffer of several pieces. Its
 * count is 0 if none needs more than `to_beat` bytes.
 */
bool clique_find(struct clique *clique, const struct mp_problem *problem,
                 const struct sections *sections, uint64_t to_beat, struct mp_error *error);
