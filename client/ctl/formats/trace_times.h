/* The order of a trace's memory events, of which some may have no time. */
#pragma once

#include "client/ctl/formats/trace_events.h"

/* `name` is the file's, for a note. */
void put_in_order(struct trace *trace, const char *name);
