/* From a request's params to a verified plan. It runs on a worker, and touches no shared state. */
#pragma once

#include "daemon/planner/planner.h"
#include "daemon/plans/encoded_plan.h"
#include "daemon/plans/plan_merit.h"

#include <pthread.h>

struct plan_task {
    const char *params; /* the encoded `[params]` */
    size_t params_size;
    unsigned threads;
    const atomic_bool *stop;
    struct planner_progress progress; /* the loop may read it while the task runs */

    _Atomic uint64_t kept_peak; /* likewise; it covers the inner stages of a graph too */

    pthread_mutex_t mutex;
    struct watch *watch; /* under the mutex; NULL unless the planner is at work */
    atomic_bool has_ended;
};

struct plan_outcome {
    bool succeeded;
    struct encoded_plan result; /* the caller takes it over */
    struct verdict verdict;
    struct plan_merit merit;
    bool repeatable; /* the same params would always give this result */
    struct mp_error error;
};

void plan_task_init(struct plan_task *task, const atomic_bool *stop);
void plan_task_clear(struct plan_task *task);
/* Before each run. */
void plan_task_prepare(struct plan_task *task, const char *params, size_t size, unsigned threads);

void plan_task_solve(struct plan_task *task, struct plan_outcome *outcome);
void plan_task_verify(struct plan_task *task, struct plan_outcome *outcome);
/*
 * For another thread, while the task goes on. Leaves `outcome` alone if there is no plan within the
 * capacity yet. Returns false if the planner has ended, so that the task's own outcome is at hand.
 */
bool plan_task_best_so_far(struct plan_task *task, struct plan_outcome *outcome);
