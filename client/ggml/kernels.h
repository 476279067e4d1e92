/* What ggml's CPU kernels allow a node to share with its sources. */
#pragma once

#include <ggml.h>

/* Only a node's first sources are ever overwritten. */
#define OVERWRITABLE_SOURCES 2

/* Whether the node comes out right if it lies exactly on that source. */
bool kernel_may_overwrite(const struct ggml_tensor *node, int source);
/*
 * Whether the backend may run the source's op and the node's as one. It then writes the node while
 * it still reads the source's own sources.
 */
bool kernel_may_fuse(const struct ggml_tensor *node, int source);
