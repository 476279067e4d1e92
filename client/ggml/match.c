#include "client/ggml/match.h"

#include "client/ggml/fail.h"

#define MISMATCH "the region's plan is not for this ggml graph: "
#define WAY_OUT "; plan the graph as it is now with memplan_ggml_solve, and reserve that plan"

static bool has_lifetime(const struct survey *survey, const memplan_plan *plan,
                         const struct entry *base)
{
    size_t last = base->to_end ? survey->node_count : base->last_step;
    return memplan_plan_lower(plan, base->index) == (base->from_start ? 0 : base->step) &&
           memplan_plan_upper(plan, base->index) == last + 1;
}

/* Whether the plan lets a buffer overwrite this one that the graph does not. */
static bool has_wrong_heir(const struct survey *survey, const memplan_plan *plan,
                           const struct entry *base)
{
    size_t heir = memplan_plan_heir(plan, base->index);
    if (heir == MEMPLAN_NO_INDEX || base->size == 0)
        return false;
    const struct entry *reader = survey_find(survey, survey->nodes[base->last_step - 1]);
    bool is_allowed = false;
    for (int s = 0; s < OVERWRITABLE_SOURCES; s++)
        is_allowed |= reader->overwrites[s] == base;
    return !is_allowed || reader->index != heir ||
           memplan_plan_offset(plan, heir) != memplan_plan_offset(plan, base->index);
}

/* NULL if nothing differs. */
static const char *difference(const struct survey *survey, const memplan_plan *plan,
                              const struct entry *entry)
{
    if (memplan_plan_size(plan, entry->index) != entry->size)
        return "has another size";
    if (memplan_plan_base(plan, entry->index) != entry->base->index)
        return "lies in another tensor";
    if (entry->base != entry)
        return NULL;
    uint64_t offset = memplan_plan_offset(plan, entry->index);
    if (offset == MEMPLAN_NONE || offset % survey_alignment() != 0)
        return "has no aligned offset";
    if (!has_lifetime(survey, plan, entry))
        return "is live at other steps";
    return has_wrong_heir(survey, plan, entry) ? "would be overwritten" : NULL;
}

bool match_plan(const struct survey *survey, const memplan_plan *plan, memplan_error **error)
{
    if (!memplan_plan_is_graph(plan) || memplan_plan_order(plan) != MEMPLAN_ORDER_LISTED)
        return FAIL(error, MEMPLAN_INVALID, MISMATCH "it is not for ops in a listed order" WAY_OUT);
    size_t ops = memplan_plan_op_count(plan);
    if (ops != survey->node_count || memplan_plan_buffer_count(plan) != survey->planned_count)
        return FAIL(error, MEMPLAN_INVALID,
                    MISMATCH "it has %zu ops and %zu buffers, and the graph has %zu nodes and %zu "
                             "tensors without data" WAY_OUT,
                    ops, memplan_plan_buffer_count(plan), survey->node_count,
                    survey->planned_count);
    for (size_t i = 0; i < survey->count; i++) {
        const struct entry *entry = &survey->entries[i];
        const char *what = is_planned(entry) ? difference(survey, plan, entry) : NULL;
        if (what)
            return FAIL(error, MEMPLAN_INVALID, MISMATCH "tensor \"%s\" %s" WAY_OUT,
                        entry->tensor->name, what);
    }
    return true;
}
