/*
 * A moment is a set of parts of which no two can share a byte in any plan, so what is proved about
 * the moments holds for the graph. They are the steps of a problem that has a buffer for each part.
 *
 * Each step of the graph gives two moments: one without the outputs that may overwrite an input in
 * place, and one without those inputs. Later moments come from ops that may run at once.
 */
#pragma once

#include "daemon/planner/pools/graph_items.h"

enum {
    MOMENTS_PER_STEP = 2
};

/* For the timeline's sequence. In all of these, `moments` starts empty and the caller clears it. */
bool moments_of_sequence(const struct graph_items *items, const struct timeline *timeline,
                         struct mp_problem *moments, struct mp_error *error);
/* Those that every sequence has, numbered by the steps of graph->sequence. */
bool moments_of_every_sequence(const struct graph_items *items, struct mp_problem *moments,
                               struct mp_error *error);

/* Makes the part live at a moment that none of its others follows. */
bool moments_extend(struct mp_problem *moments, size_t part, uint64_t moment,
                    struct mp_error *error);

/* Calls a moment by its step and op. */
struct moment_namer {
    struct step_namer namer;
    const struct graph *graph;
    const uint32_t *sequence; /* NULL for the moments of every sequence */
};

struct moment_namer moment_namer_for(const struct graph *graph, const uint32_t *sequence);
