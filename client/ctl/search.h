/* Planning while a person waits: a progress line, and Ctrl-C for the best plan so far. */
#pragma once

#include "client/ctl/arguments.h"
#include "client/ctl/input.h"

/* Sets `plan`, or leaves it NULL and says why. Takes over the options' progress callback. */
enum exit_status search(memplan_connection *connection, const struct input *input,
                        memplan_options *options, const struct arguments *arguments,
                        memplan_plan **plan);
