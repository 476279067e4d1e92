/* What memplan-ggml.h said in release 0.1. It must compile with every later one, as C and as C++.
 */
#include <memplan-ggml.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct memplan_ggml_binding memplan_ggml_binding;

memplan_plan *memplan_ggml_solve(memplan_connection *connection, struct ggml_cgraph *graph,
                                 const memplan_options *options, memplan_error **error);
memplan_ggml_binding *memplan_ggml_bind(struct ggml_cgraph *graph, memplan_region *region,
                                        memplan_error **error);
void memplan_ggml_unbind(memplan_ggml_binding *binding);

#ifdef __cplusplus
}
#endif
