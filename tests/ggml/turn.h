/* What the ggml adapter's tests share. */
#pragma once

#include "tests/support/harness.h"

#include <ggml-cpu.h>
#include <memplan-ggml.h>

struct turn {
    memplan_region *region;
    memplan_ggml_binding *binding;
};

/* Has room for that many tensors and a graph of them, and gives them no data. */
struct ggml_context *new_context(size_t tensors);
ggml_backend_t new_cpu(int threads);
memplan_plan *solve_graph(memplan_connection *connection, struct ggml_cgraph *graph);
/* Reserves the plan, fills the region with NaNs and binds the graph. */
struct turn begin_turn(memplan_connection *connection, const memplan_plan *plan,
                       struct ggml_cgraph *graph);
void end_turn(struct turn turn);
