/* States a surveyed graph as a problem. The caller's own tensors are left out of it. */
#include "client/ggml/fail.h"
#include "client/ggml/memplan-ggml.h"
#include "client/ggml/survey.h"

/* ggml's names may be empty or repeated, so ids are numbers. */
struct id {
    char text[24];
};

static struct id id_of(size_t number)
{
    struct id id;
    snprintf(id.text, sizeof id.text, "%zu", number);
    return id;
}

static memplan_kind kind_of(const struct entry *entry)
{
    if (entry->base != entry)
        return MEMPLAN_KIND_TEMPORARY;
    if (entry->from_start)
        return entry->to_end ? MEMPLAN_KIND_PERSISTENT : MEMPLAN_KIND_INPUT;
    return entry->to_end ? MEMPLAN_KIND_OUTPUT : MEMPLAN_KIND_TEMPORARY;
}

static void add_tensor(memplan_problem *problem, const struct entry *entry)
{
    memplan_problem_add_tensor(problem, id_of(entry->index).text, entry->size, kind_of(entry));
    /* ggml lets an empty view start anywhere. */
    if (entry->base != entry)
        memplan_problem_set_view(problem, entry->index, id_of(entry->base->index).text,
                                 entry->size ? entry->offset : 0);
}

static void add_use(memplan_problem *problem, size_t op, const struct entry *entry)
{
    if (is_planned(entry))
        memplan_problem_add_input(problem, op, id_of(entry->base->index).text);
}

static void add_node(memplan_problem *problem, const struct survey *survey,
                     const struct ggml_tensor *node, size_t op)
{
    memplan_problem_add_op(problem, id_of(op).text);
    for (int s = 0; s < GGML_MAX_SRC; s++)
        if (node->src[s] && node->src[s] != node)
            add_use(problem, op, survey_find(survey, node->src[s]));

    const struct entry *entry = survey_find(survey, node);
    if (!is_planned(entry) || entry->step != op + 1 || entry->base->from_start) {
        add_use(problem, op, entry);
        return;
    }
    struct id id = id_of(entry->index);
    memplan_problem_add_output(problem, op, id.text);
    for (int s = 0; s < OVERWRITABLE_SOURCES; s++)
        if (entry->overwrites[s])
            memplan_problem_add_in_place(problem, op, id.text,
                                         id_of(entry->overwrites[s]->index).text);
}

memplan_plan *memplan_ggml_solve(memplan_connection *connection, struct ggml_cgraph *graph,
                                 const memplan_options *options, memplan_error **error)
{
    __attribute__((cleanup(survey_clear))) struct survey survey;
    if (!survey_take(&survey, graph, error))
        return NULL;
    memplan_problem *problem = memplan_problem_new();
    if (!problem) {
        FAIL_ALLOCATION(error);
        return NULL;
    }
    memplan_problem_set_default_alignment(problem, survey_alignment());
    for (size_t i = 0; i < survey.count; i++)
        if (is_planned(&survey.entries[i]))
            add_tensor(problem, &survey.entries[i]);
    for (size_t op = 0; op < survey.node_count; op++)
        add_node(problem, &survey, survey.nodes[op], op);
    memplan_plan *plan = memplan_solve(connection, problem, options, error);
    memplan_problem_free(problem);
    return plan;
}
