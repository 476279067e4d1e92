/* From a request's params to a verified plan. It runs on a worker, and touches no shared state. */
#pragma once

#include "daemon/planner/planner.h"
#include "daemon/plans/encoded_plan.h"

struct plan_task {
    const char *params; /* the encoded `[params]` */
    size_t params_size;
    unsigned max_threads;
    const atomic_bool *stop;

    /* The loop may read these while the task runs. */
    atomic_bool wants_progress;
    struct planner_progress progress;

    bool succeeded;
    struct encoded_plan result; /* the caller takes it over */
    struct verdict verdict;
    bool repeatable; /* the same params would always give this result */
    struct mp_error error;
};

void plan_task_solve(struct plan_task *task);
void plan_task_verify(struct plan_task *task);
