/* A problem that is being built. */
#pragma once

#include "memplan.h"
#include "proto/problem.h"

struct memplan_problem {
    struct mp_problem content;
    struct mp_error failure; /* MP_OK, or the first failure, after which nothing changes */
};

/* Fails if the problem is NULL or building it failed. */
bool mp_problem_is_whole(const memplan_problem *problem, struct mp_error *error);
