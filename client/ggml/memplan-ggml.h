/*
 * libmemplan-ggml: plans a ggml graph's compute buffer and binds it to a region, in place of
 * ggml_gallocr. It is for the CPU backend. docs/ggml.md has the rules and an example.
 *
 * Errors and ownership are as in memplan.h, except that a binding keeps pointers to the graph's
 * tensors. One thread may use a graph, and its binding, at a time.
 */
#ifndef MEMPLAN_GGML_H
#define MEMPLAN_GGML_H

#include <memplan.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_cgraph;

#pragma GCC visibility push(default)

typedef struct memplan_ggml_binding memplan_ggml_binding;

/*
 * As memplan_solve, for the graph's tensors that have neither data nor a buffer. The graph is not
 * changed, and must not be bound. Blocks.
 */
memplan_plan *memplan_ggml_solve(memplan_connection *connection, struct ggml_cgraph *graph,
                                 const memplan_options *options, memplan_error **error);
/*
 * Points those tensors into the region; set the inputs afterwards. The region's plan must have been
 * made for this graph or for one built alike, else this is MEMPLAN_INVALID. A failure changes no
 * tensor. Until the graph is unbound, memplan_release refuses the region with MEMPLAN_BUSY.
 */
memplan_ggml_binding *memplan_ggml_bind(struct ggml_cgraph *graph, memplan_region *region,
                                        memplan_error **error);
/*
 * Takes the pointers out of the tensors and frees the binding. Call it after reading the outputs,
 * and before freeing the tensors' context. Accepts NULL.
 */
void memplan_ggml_unbind(memplan_ggml_binding *binding);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
