/* A plan with its problem. It never changes once filled, so threads and regions can share it. */
#pragma once

#include "client/lib/plans/plan_graph.h"
#include "client/lib/transport/call.h"
#include "memplan.h"
#include "proto/problem.h"

#include <stdatomic.h>

struct memplan_plan {
    atomic_size_t references;
    char id[MP_KEY_SIZE];
    struct mp_problem problem;
    bool lacks_constraints; /* `attach` tells no alignments, pins or gaps */
    uint64_t *offsets;
    uint64_t peak, bound;
    bool optimal;
    char *strategy;
    struct mp_plan_graph graph;
    struct mp_plan_pools *pooled; /* NULL without pools */
    struct mp_writer sent_graph;  /* encoded, to be sent again; empty in an attached plan */
    struct mp_writer reply;       /* that it was read from, to be saved */
    _Atomic(struct mp_name_index *) index; /* built by the first search for an id */
};

/* From the reply to `plan` or `verify`. Takes over the problem that was sent, on failure too. */
memplan_plan *mp_plan_from_reply(const struct mp_call *call, struct mp_problem *problem,
                                 struct mp_error *error);
/* From a reply that describes the buffers itself: to `attach`, or about a graph. */
memplan_plan *mp_plan_from_full_reply(const struct mp_call *call, struct mp_error *error);
