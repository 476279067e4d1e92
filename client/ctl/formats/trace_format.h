/* PyTorch's profiler traces and memory snapshots. docs/traces.md describes what is read. */
#pragma once

#include "client/ctl/formats/input.h"
#include "client/ctl/formats/lines.h"

/* The input's format tells which of the two it is. */
bool read_trace(struct input *input, struct lines *lines);
