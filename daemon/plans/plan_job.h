/* A plan in the making, for all the tickets that want it. */
#pragma once

#include "daemon/plans/plan_ticket.h"

bool plans_init(struct plans *plans, uv_loop_t *loop, const struct settings *settings);

/* Gives a surveyed ticket to an equal job, or to a new one. Fails if that could never run. */
bool plan_job_take(struct plan_ticket *ticket, struct mp_error *error);
/* One of its tickets has been hurried. */
void plan_job_heed_haste(struct plan_job *self);
/* False while the job waits to begin. */
bool plan_job_progress(const struct plan_job *self, uint64_t *peak, uint64_t *bound);
/* The answer to a ticket that no work was done for. */
void plan_job_fail_unbegun(struct mp_error *error);
