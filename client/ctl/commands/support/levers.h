/* Plans a job's file again with each option that could lower its peak. */
#pragma once

#include "client/ctl/commands/support/job.h"
#include "client/ctl/report/explanation.h"

/* Ctrl-C ends the lever that runs and skips the rest. The job's problem is left as it was. */
enum exit_status try_levers(struct explanation *explanation, struct job *job);
