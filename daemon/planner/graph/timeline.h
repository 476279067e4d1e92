/*
 * When things happen, for one sequence of a graph's ops. Step 0 is the start of a run, the op at
 * position i is step i + 1, and the step after the last op is the end. Under a concurrent order, a
 * step is certain to precede only some of the later ones.
 */
#pragma once

#include "daemon/planner/graph/graph.h"
#include "proto/problem.h"

struct timeline {
    const struct graph *graph;
    const uint32_t *sequence;
    uint32_t *step_of; /* per op */
    uint32_t end;      /* the last step */

    struct mp_lists predecessors; /* per op: the ops that it waits for directly */
    /* Per buffer, in rising order: the steps of its users that follow no other, and that precede no
     * other. A view has none; a base without users has the start. */
    struct mp_lists firsts, lasts;

    /* For a concurrent order, a row of bits per step: the steps certain to follow it, and to
     * precede it. */
    size_t row_words;
    uint64_t *later, *earlier;
};

/* A permission that is safe to use. The output's base would start `shift` bytes after the input's.
 */
struct handover {
    uint32_t from, to; /* bases */
    int64_t shift;
    bool or_lower; /* an overlap: any smaller shift will do too */
};

/* Call timeline_clear afterwards, even on failure. */
bool timeline_build(struct timeline *timeline, const struct graph *graph, const uint32_t *sequence,
                    struct mp_error *error);
void timeline_clear(struct timeline *timeline);

/* Its base's lifetime, were the ops run one at a time. */
struct mp_span timeline_lifetime(const struct timeline *timeline, size_t buffer);
/* Whether the op's permission number `pair` is safe to use on its own, and saves anything. */
bool timeline_handover(const struct timeline *timeline, size_t op, size_t pair,
                       struct handover *handover);

/* For a concurrent order: the steps in all of those rows. The result may be `scratch`, a row long.
 */
const uint64_t *timeline_common(const struct timeline *timeline, const uint64_t *rows,
                                struct mp_list steps, uint64_t *scratch);

/* The first step from which on every op's step is in that row. */
size_t timeline_all_later_from(const struct timeline *timeline, const uint64_t *later);
/* The first step that is not in that row. */
size_t timeline_all_earlier_before(const uint64_t *earlier);

/*
 * Of a series of steps that each follow the one before: how many are `step` or certain to precede
 * it, or without `certain`, how many may fail to follow it.
 */
size_t timeline_count_until(const struct timeline *timeline, struct mp_list track, uint32_t step,
                            bool certain);

static inline bool row_has(const uint64_t *row, size_t step)
{
    return row[step / 64] >> step % 64 & 1;
}

static inline bool is_unused(const struct graph *graph, size_t base)
{
    return mp_list_at(&graph->users, base).count == 0 && !graph->buffers[base].from_start;
}

static inline bool takes_bytes(const struct graph *graph, size_t buffer)
{
    return graph_owns_bytes(graph, buffer) && graph->buffers[buffer].size > 0;
}
