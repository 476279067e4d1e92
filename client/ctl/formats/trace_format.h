/* PyTorch profiler traces. docs/traces.md describes what is read. */
#pragma once

#include "client/ctl/formats/input.h"
#include "client/ctl/formats/lines.h"

bool read_trace(struct input *input, struct lines *lines);
