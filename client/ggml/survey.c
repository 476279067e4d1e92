#include "client/ggml/survey.h"

#include "client/ggml/fail.h"

#include <ggml-backend.h>
#include <stdlib.h>

/* 2^64 over the golden ratio, which spreads evenly spaced addresses. */
#define HASH_FACTOR 0x9e3779b97f4a7c15U

static struct entry **slot_of(const struct survey *survey, const struct ggml_tensor *tensor)
{
    size_t slot = (size_t)((uint64_t)(uintptr_t)tensor * HASH_FACTOR >> (64 - survey->slot_bits));
    while (survey->slots[slot] && survey->slots[slot]->tensor != tensor)
        slot = (slot + 1) & (((size_t)1 << survey->slot_bits) - 1);
    return &survey->slots[slot];
}

struct entry *survey_find(const struct survey *survey, const struct ggml_tensor *tensor)
{
    return *slot_of(survey, tensor);
}

static size_t count_with_viewed(const struct ggml_tensor *tensor)
{
    size_t count = 0;
    for (; tensor; tensor = tensor->view_src)
        count++;
    return count;
}

static bool make_room(struct survey *survey)
{
    struct ggml_tensor *const *nodes = survey->nodes;
    size_t most = 1; /* an entry without a tensor ends the list */
    for (size_t n = 0; n < survey->node_count; n++) {
        most += count_with_viewed(nodes[n]);
        for (int s = 0; s < GGML_MAX_SRC; s++)
            most += count_with_viewed(nodes[n]->src[s]);
    }
    while ((size_t)1 << survey->slot_bits < 2 * most)
        survey->slot_bits++;
    survey->entries = calloc(most, sizeof *survey->entries);
    survey->slots = calloc((size_t)1 << survey->slot_bits, sizeof(struct entry *));
    return survey->entries && survey->slots;
}

/* `step` is that of the node that makes the tensor, or 0. It counts only when first met. */
static struct entry *meet(struct survey *survey, struct ggml_tensor *tensor, size_t step)
{
    struct entry *entry = survey_find(survey, tensor);
    if (entry)
        return entry;
    if (tensor->view_src)
        meet(survey, tensor->view_src, 0)->is_viewed = true;
    entry = *slot_of(survey, tensor) = &survey->entries[survey->count++];
    *entry = (struct entry){
        .tensor = tensor,
        .base = entry,
        .size = ggml_backend_buft_get_alloc_size(ggml_backend_cpu_buffer_type(), tensor),
        .step = step,
        .from_start = (tensor->flags & GGML_TENSOR_FLAG_INPUT) || (!step && !tensor->view_src),
    };
    return entry;
}

static void meet_node(struct survey *survey, struct ggml_tensor *node, size_t step)
{
    /* A cast is its own second source, which does not make it read. */
    for (int s = 0; s < GGML_MAX_SRC; s++) {
        if (!node->src[s] || node->src[s] == node)
            continue;
        struct entry *source = meet(survey, node->src[s], 0);
        source->reads++;
        source->last_step = step;
    }
    /* A parameter is a node, but nothing computes it. */
    meet(survey, node, node->op == GGML_OP_NONE ? 0 : step)->last_step = step;
}

/*
 * A fused node must not land on part of what its source reads. Lying on the source rules that out.
 * A mere permission to work in place would not, as the planner may leave it unused.
 */
static struct entry *fused_source(const struct survey *survey, const struct entry *entry)
{
    for (int s = 0; entry->step && s < OVERWRITABLE_SOURCES; s++) {
        if (!kernel_may_fuse(entry->tensor, s))
            continue;
        struct entry *source = survey_find(survey, entry->tensor->src[s]);
        if (is_planned(source) && source->base == source && source->reads == 1 &&
            !source->is_viewed && !source->to_end)
            return source;
    }
    return NULL;
}

static void settle(struct survey *survey, struct entry *entry)
{
    const struct ggml_tensor *tensor = entry->tensor;
    const struct entry *outer = tensor->view_src ? survey_find(survey, tensor->view_src) : NULL;
    bool is_external = outer ? !is_planned(outer) : tensor->data || tensor->buffer;
    entry->index = is_external ? MEMPLAN_NO_INDEX : survey->planned_count++;
    if (!outer && !is_external)
        outer = fused_source(survey, entry);
    if (outer) {
        entry->base = outer->base;
        entry->offset = outer->offset + tensor->view_offs;
    }
    struct entry *base = entry->base;
    bool is_result = entry->last_step && !entry->reads;
    base->to_end |= is_result || (tensor->flags & GGML_TENSOR_FLAG_OUTPUT);
    base->from_start |= entry->from_start;
    if (entry->last_step > base->last_step)
        base->last_step = entry->last_step;
}

/* Whether the node also reads the source's bytes in a way that overwriting them would spoil. */
static bool is_read_otherwise(const struct survey *survey, const struct ggml_tensor *node,
                              const struct entry *source)
{
    for (int s = 0; s < GGML_MAX_SRC; s++) {
        const struct entry *other = node->src[s] ? survey_find(survey, node->src[s]) : NULL;
        if (other && other->base == source->base &&
            (other->offset != source->offset || !kernel_may_overwrite(node, s)))
            return true;
    }
    return false;
}

static void find_overwrites(const struct survey *survey, struct entry *entry)
{
    if (!is_planned(entry) || entry->base != entry || entry->from_start)
        return;
    for (int s = 0; s < OVERWRITABLE_SOURCES; s++) {
        if (!kernel_may_overwrite(entry->tensor, s))
            continue;
        const struct entry *source = survey_find(survey, entry->tensor->src[s]);
        const struct entry *base = source->base;
        if (is_planned(source) && source->size == base->size && !base->to_end &&
            base->last_step == entry->step && !is_read_otherwise(survey, entry->tensor, source))
            entry->overwrites[s] = base;
    }
}

static bool check_extent(const struct entry *entry, memplan_error **error)
{
    const struct entry *base = entry->base;
    return !is_planned(entry) || entry->size == 0 ||
           (entry->size <= base->size && entry->offset <= base->size - entry->size) ||
           FAIL(error, MEMPLAN_INVALID,
                "the ggml view \"%s\" reaches past the end of \"%s\"; check its offset and strides",
                entry->tensor->name, base->tensor->name);
}

bool survey_take(struct survey *survey, struct ggml_cgraph *graph, memplan_error **error)
{
    *survey = (struct survey){0};
    if (!graph)
        return FAIL(error, MEMPLAN_INVALID, "the ggml graph is NULL");
    survey->nodes = ggml_graph_nodes(graph);
    survey->node_count = (size_t)ggml_graph_n_nodes(graph);
    if (survey->node_count == 0)
        return FAIL(error, MEMPLAN_INVALID,
                    "the ggml graph has no nodes; call ggml_build_forward_expand first");
    if (survey->node_count > MEMPLAN_MAX_OPS)
        return FAIL(error, MEMPLAN_TOO_LARGE, "the ggml graph has %zu nodes; the limit is %d",
                    survey->node_count, MEMPLAN_MAX_OPS);
    if (!make_room(survey))
        return FAIL_ALLOCATION(error);
    for (size_t n = 0; n < survey->node_count; n++)
        meet_node(survey, survey->nodes[n], n + 1);
    for (struct entry *entry = survey->entries; entry->tensor; entry++) {
        settle(survey, entry);
        if (!check_extent(entry, error))
            return false;
    }
    for (struct entry *entry = survey->entries; entry->tensor; entry++)
        find_overwrites(survey, entry);
    return survey->planned_count > 0 ||
           FAIL(error, MEMPLAN_INVALID,
                "every tensor of the ggml graph has data already; unbind it, or build it in a "
                "context with no_alloc");
}

void survey_clear(struct survey *survey)
{
    free(survey->entries);
    free(survey->slots);
}

size_t survey_alignment(void)
{
    return ggml_backend_buft_get_alignment(ggml_backend_cpu_buffer_type());
}
