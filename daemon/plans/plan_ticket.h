/* A request for a plan: answered from the store, or else by a job that equal requests share. */
#pragma once

#include "daemon/plans/plan_job.h"

void plan_ticket_solve(struct plan_ticket *ticket, struct plan_store *store);
void plan_ticket_verify(struct plan_ticket *ticket, struct plan_store *store);
/* Both make it end soon, but not within the call: with the best plan so far, or with none. */
void plan_ticket_hurry(struct plan_ticket *ticket);
void plan_ticket_abandon(struct plan_ticket *ticket);
