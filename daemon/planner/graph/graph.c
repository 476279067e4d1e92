#include "daemon/planner/graph/graph.h"

#include <stdlib.h>

void graph_clear(struct graph *graph)
{
    struct mp_lists *const lists[] = {&graph->chains,     &graph->inputs,       &graph->outputs,
                                      &graph->workspaces, &graph->shape_inputs, &graph->in_place,
                                      &graph->overlaps,   &graph->after,        &graph->needs,
                                      &graph->uses,       &graph->users};
    for (size_t k = 0; k < sizeof lists / sizeof(void *); k++)
        mp_lists_clear(lists[k]);
    mp_names_clear(&graph->ids);
    mp_names_clear(&graph->op_ids);
    free(graph->buffers);
    free(graph->leads);
    free(graph->streams);
    free(graph->sequence);
    *graph = (struct graph){0};
}
