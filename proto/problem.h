/* A problem: buffers with sizes, lifetimes and constraints. */
#pragma once

#include "proto/error.h"
#include "proto/limits.h"
#include "proto/names.h"

/* The steps [lower, upper). */
struct mp_span {
    uint64_t lower, upper;
};

/* In the steps [lower, upper) a buffer needs only its bytes [from, to), its window: mostly none. */
struct mp_gap {
    uint64_t lower, upper, from, to;
};

static inline bool mp_has_window(const struct mp_gap *gap)
{
    return gap->from != gap->to;
}

struct mp_buffer {
    uint64_t size, lower, upper, alignment;
    uint64_t pin;                  /* the offset that it must get, or MP_NONE */
    uint32_t first_gap, gap_count; /* its entries of mp_problem.gaps */
};

/* All zero is an empty problem. */
struct mp_problem {
    struct mp_buffer *buffers;
    size_t count, capacity;
    struct mp_gap *gaps;
    size_t gap_count, gap_slots, gap_capacity; /* gaps; entries in use, spare ones too; allocated */
    size_t window_count;                       /* of the gaps, those with a window */
    struct mp_names ids;
};

/* Appends a buffer without gaps. A NULL id stands for its index. */
bool mp_problem_add(struct mp_problem *problem, const char *id, size_t id_length,
                    struct mp_buffer buffer, struct mp_error *error);
/* Gaps may be added in any order. */
bool mp_problem_add_gap(struct mp_problem *problem, size_t index, struct mp_gap gap,
                        struct mp_error *error);
bool mp_problem_copy(struct mp_problem *copy, const struct mp_problem *problem,
                     struct mp_error *error);
void mp_problem_clear(struct mp_problem *problem);

/*
 * Refuses a problem that makes no sense. After it, ids are distinct, lifetimes are not empty,
 * alignments are positive, each buffer's gaps are sorted, disjoint and inside its lifetime (they
 * may touch each other and its ends), its windows lie inside its bytes, and the highest pin plus
 * every size, window and padding is at most MP_MAX_NUMBER. Whether the pins are aligned and clear
 * of each other is the planner's question.
 */
bool mp_problem_check(struct mp_problem *problem, struct mp_error *error);

static inline struct mp_quoted mp_quote_buffer(const struct mp_problem *problem, size_t index)
{
    return mp_quote(mp_name(&problem->ids, index));
}
