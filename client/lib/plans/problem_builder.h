/* A problem that is being built. */
#pragma once

#include "client/lib/plans/graph_draft.h"
#include "client/lib/plans/pool_draft.h"
#include "memplan.h"
#include "proto/problem.h"

enum mp_form {
    MP_UNFORMED,
    MP_LIFETIMES,
    MP_GRAPH
};

struct memplan_problem {
    enum mp_form form;
    struct mp_problem content; /* buffers or tensors; an alignment of MP_NONE is the default */
    uint64_t default_alignment;
    struct mp_graph_draft graph;
    struct mp_pool_draft pooling;
    struct mp_error failure; /* MP_OK, or the first failure, after which nothing changes */
};

/* Fails if the problem is NULL or building it failed. */
bool mp_problem_is_whole(const memplan_problem *problem, struct mp_error *error);
/* A copy of the buffers in which each has an alignment. */
bool mp_problem_finish(const memplan_problem *problem, struct mp_problem *copy,
                       struct mp_error *error);

/* For the calls that build. Each remembers its failure, and fails after an earlier one. */
/* The first call decides the problem's form. */
bool mp_accept_form(memplan_problem *problem, enum mp_form form);
/*
 * `numbers` are the new values, ORed together. The daemon checks all else, but would take
 * MEMPLAN_NONE for an absent value.
 */
bool mp_accept_change(memplan_problem *problem, size_t index, uint64_t numbers);
/* After mp_accept_form. Returns its index, or MEMPLAN_NO_INDEX. */
size_t mp_add_buffer(memplan_problem *problem, const char *id, struct mp_buffer buffer);
