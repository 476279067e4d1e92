/* The memory events of a snapshot of PyTorch's CUDA allocator. */
#pragma once

#include "client/ctl/formats/trace_events.h"

#define RECORD_HISTORY                                                                             \
    "call torch.cuda.memory._record_memory_history() before the steps, and _dump_snapshot before " \
    "the recording is turned off"

/* Each block that is still in use in the snapshot gets a free at the time INFINITY. */
bool read_snapshot_events(struct trace *trace, struct lines *lines);
