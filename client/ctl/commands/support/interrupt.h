/* Turns the first Ctrl-C into memplan_cancel. A second ends the process. */
#pragma once

#include <memplan.h>

/* Where SIGINT is ignored, as in a background job, it stays so. */
void cancel_on_interrupt(memplan_connection *connection);
void stop_cancelling_on_interrupt(void);
bool was_interrupted(void);
