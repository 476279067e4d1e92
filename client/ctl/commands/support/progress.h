/* Planning while a person waits: a progress line, and Ctrl-C for the best plan so far. */
#pragma once

#include <memplan.h>

/* As memplan_solve. Takes over the options' progress callback. */
memplan_plan *solve_watched(memplan_connection *connection, const memplan_problem *problem,
                            memplan_options *options, memplan_error **error);
